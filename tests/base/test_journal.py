from gateway.base.clock import SECOND
from gateway.base.journal import MAX_TOPICS, Journal


def journal_and_texts():
    texts = []
    return Journal(lambda note: texts.append(note.text)), texts


def test_notes_on_one_topic_are_held_back_and_counted():
    journal, texts = journal_and_texts()
    for second in range(11):
        journal.warn(second * SECOND, f"at {second}", "topic")
    assert texts == ["at 0", "at 10 (and 9 more like it)"]


def test_endless_topics_cannot_flood_the_log():
    journal, texts = journal_and_texts()
    for number in range(5 * MAX_TOPICS):
        journal.info(0, "note", str(number))
    assert len(texts) == MAX_TOPICS + 1


def test_text_from_outside_stays_one_harmless_line():
    journal, texts = journal_and_texts()
    journal.warn(0, "café\n\x1b[2J\u202e")
    assert texts == ["café\\n\\x1b[2J\\u202e"]

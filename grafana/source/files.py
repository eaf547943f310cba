"""The dashboards as the files that Grafana loads."""

from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from grafana.source import exercise, lans, link, one_seat

FOLDER = Path(__file__).parents[1] / "dashboards"


def texts() -> dict[str, str]:
    boards = {
        "exercise.json": exercise.build(),
        "link.json": link.build(),
        "lans.json": lans.build(),
        "one-seat.json": one_seat.build(),
    }
    return {name: JSONEncoder(sort_keys=True, indent=1).encode(board) + "\n" for name, board in boards.items()}


def write() -> None:
    for name, text in texts().items():
        (FOLDER / name).write_text(text, "utf-8")

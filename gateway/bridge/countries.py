"""Country codes. The 1991 draft numbers countries differently (its appendix F, 30.1.2)."""

# The modern code for each of the draft's from 0 up, or 0 where there is none. The Soviet Union is 222.
_MODERN = (
    0, 1, 2, 3, 5, 6, 8, 9, 10, 13, 14, 15, 16, 18, 19, 21, 22, 23, 25, 26,
    27, 29, 32, 33, 34, 35, 36, 37, 38, 39, 40, 42, 43, 44, 45, 208, 48, 49, 50, 53,
    107, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 69, 70, 71, 75, 78, 79, 82,
    84, 87, 89, 90, 91, 92, 94, 97, 98, 99, 100, 101, 102, 104, 105, 106, 108, 110, 114, 116,
    118, 0, 119, 120, 121, 122, 123, 124, 125, 126, 127, 128, 129, 131, 132, 133, 134, 135, 139, 140,
    142, 144, 145, 147, 148, 149, 150, 152, 153, 11, 154, 156, 157, 158, 159, 163, 164, 165, 168, 169,
    171, 172, 173, 175, 176, 178, 180, 181, 182, 184, 186, 187, 188, 189, 0, 190, 76, 191, 192, 193,
    194, 195, 197, 0, 0, 0, 0, 198, 200, 201, 202, 204, 205, 206, 207, 209, 210, 211, 213, 214,
    217, 218, 220, 221, 222, 223, 224, 224, 225, 226, 227, 228, 229, 230, 236, 237, 237, 240, 241, 242,
    243, 0,
)  # fmt: skip
_DRAFT = {modern: draft for draft, modern in reversed(list(enumerate(_MODERN)))}


def to_modern(country: int) -> int:
    return _MODERN[country] if country < len(_MODERN) else 0


def to_draft(country: int) -> int:
    return _DRAFT.get(country, 0)

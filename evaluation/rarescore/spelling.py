"""When two cells are the same value, and when a name that a user typed means one of them.

Cells are compared with cells by a strict key. A loose key only matches a name to a cell or header.

| Key              | Compares                   | These are alike                 |
|------------------|----------------------------|---------------------------------|
| `value_key`      | two patients or groups     | 'p1' and ' P1'                  |
| `class_key`      | two classes                | those, and '1' and '1.0'        |
| `loose_key`      | a name and a cell          | 'lgd_ind' and 'LGD/IND'         |
| `class_word`     | a name and a class         | those, and '1' and 'tensor(1)'  |
| `name_key`       | a name and a header        | 'cd4_+' and 'CD4 (+)?'          |
| `class_in_names` | a class and part of header | '1.0' and the end of 'prob_1'   |
"""

import re
import unicodedata

SIGNS = "+-<>≤≥±"
"""The punctuation that changes what a name means, as in CD4+ and CD4-, or <10mm and >10mm."""

_LETTER = r"[^\W_]"
_HYPHEN = re.compile(rf"(?<={_LETTER})-(?={_LETTER})|(?<=\s)-(?=\s)")
_WORD_OR_SIGN = re.compile(rf"{_LETTER}+|[{re.escape(SIGNS)}]")
_WORD_OR_MARK = re.compile(rf"{_LETTER}+|[^\s_.,:;/&'\N{{RIGHT SINGLE QUOTATION MARK}}()\[\]]")


def value_key(text: str) -> str:
    """The key that two cells share if they are the same class, patient, cohort or group.

    Outer spaces, letter case and Unicode form do not matter, and all else does.

    >>> value_key(" P1") == value_key("p1"), value_key("007") == value_key("7")
    (True, False)
    """
    if text.isascii():
        return text.strip().lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text.strip()).casefold())


def loose_key(text: str) -> str:
    """As `value_key`, but the punctuation that only parts or encloses words does not matter.

    >>> loose_key("Foreign Body"), loose_key("LGD/IND"), loose_key("Benign?")
    ('foreign_body', 'lgd_ind', 'benign_?')
    """
    return "_".join(_WORD_OR_MARK.findall(_without_hyphens(text))) or value_key(text)


def words_and_signs(text: str) -> list[str]:
    """The words and the signs of a name, in lower case. Other punctuation is dropped.

    >>> words_and_signs("P(HER2-low)"), words_and_signs("prob_ER-")
    (['p', 'her2', 'low'], ['prob', 'er', '-'])
    """
    return _WORD_OR_SIGN.findall(_without_hyphens(text))


def _without_hyphens(text: str) -> str:
    """The `value_key`, in which every '-' that is left is a minus sign."""
    return _HYPHEN.sub(" ", value_key(text).replace("\N{MINUS SIGN}", "-"))

from names import badge, initials, tidy


def test_tidy_collapses_spaces():
    assert tidy("  Ada   Lovelace ") == "Ada Lovelace"


def test_initials_of_each_word():
    assert initials("grace brewster hopper") == "GBH"


def test_initials_of_an_empty_name():
    assert initials("") == ""


def test_badge_shows_initials_and_name():
    assert badge(" Alan  Turing") == "[AT] Alan Turing"

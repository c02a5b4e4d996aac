from scores import mean, median, summary


def test_mean():
    assert mean([60, 70, 95]) == 75


def test_median_of_an_odd_count():
    assert median([90, 55, 70]) == 70


def test_median_of_an_even_count():
    assert median([80, 50, 90, 65]) == 72.5


def test_summary():
    assert summary([60, 95, 70]) == "mean 75.0, median 70.0"

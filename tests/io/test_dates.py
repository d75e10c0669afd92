from datetime import date, datetime

import pandas as pd
import pytest

import steadycast as sc

MONTHS = pd.date_range("1998-01-01", periods=30, freq="MS")
DAYS = pd.date_range("2023-12-20", periods=30)
QUARTERS = pd.date_range("1998-01-01", periods=12, freq="QS")
HOURS = pd.date_range("2024-01-12", periods=60, freq="h")
GERMAN = ["Jan", "Feb", "März", "Apr", "Mai", "Juni", "Juli", "Aug", "Sept", "Okt", "Nov", "Dez"]


@pytest.fixture
def read_times(file):
    def read(texts, **options):
        rows = "".join(f'"{text}",{n}.5\n' for n, text in enumerate(texts))
        return sc.read(file("date,value\n" + rows), **options)["ds"].to_list()

    return read


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m",
        "%b %Y",
        "%B %Y",
        "%Y %b",
        "%b-%y",
        "%m/%Y",
        "%m.%Y",
        "%Y.%m",
        "%YM%m",
        "%Y%m",
        "%Y年%m月",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%m/%d/%y",
        "%d.%m.%y",
        "%Y-%m-%d 00:00:00",
    ],
)
def test_months(read_times, pattern):
    assert read_times(MONTHS.strftime(pattern)) == list(MONTHS.date)


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y%m%d",
        "%Y/%m/%d",
        "%d-%b-%y",
        "%d %B %Y",
        "%b %d, %Y",
        "%A, %B %d, %Y",
        "%a %d.%m.%Y",
        "%m-%d-%Y",
        "%y-%m-%d",
        "%d%b%Y",
    ],
)
def test_days(read_times, pattern):
    assert read_times(DAYS.strftime(pattern)) == list(DAYS.date)


@pytest.mark.parametrize(
    "pattern",
    [
        "{y}Q{q}",
        "{y}-Q{q}",
        "Q{q} {y}",
        "{q}Q{y}",
        "{y} q{q}",
        "{decimal}",
        "{y}{q}",
        "{y}.{q}",
        "{y}-{q}",
    ],
)
def test_quarters(read_times, pattern):
    texts = [
        pattern.format(y=t.year, q=t.quarter, decimal=t.year + (t.month - 1) / 12) for t in QUARTERS
    ]

    assert read_times(texts) == list(QUARTERS.date)


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%dT%H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%Y-%m-%d %H:%M:%S.000"]
)
def test_times_of_day(read_times, pattern):
    assert read_times(HOURS.strftime(pattern)) == list(HOURS)


@pytest.mark.parametrize(
    ("texts", "first", "last"),
    [
        (["1952", "1956", "1960"], date(1952, 1, 1), date(1960, 1, 1)),
        (["2010/11", "2011/12", "2012/13"], date(2010, 1, 1), date(2012, 1, 1)),
        (["2020-W52", "2020-W53", "2021-W01"], date(2020, 12, 21), date(2021, 1, 4)),
        (["Nov-49", "Dec-49", "Jan-50"], date(1949, 11, 1), date(1950, 1, 1)),
        ([f"{name} 2020" for name in GERMAN], date(2020, 1, 1), date(2020, 12, 1)),
        (["43831", "43862", "43891"], date(2020, 1, 1), date(2020, 3, 1)),
        (["1577836800", "1577840400"], datetime(2020, 1, 1), datetime(2020, 1, 1, 1)),
        (["2020-01-01 23:00", "2020-01-01 24:00"], datetime(2020, 1, 1, 23), datetime(2020, 1, 2)),
        (["1", "2", "3"], 1, 3),
        (["Week 9", "Week 10", "Week 11"], 9, 11),
        (["FY2019", "FY2020"], date(2019, 1, 1), date(2020, 1, 1)),
        (["201951", "201952", "202001"], date(2019, 12, 16), date(2019, 12, 30)),
    ],
)
def test_other_spellings(read_times, texts, first, last):
    times = read_times(texts)

    assert (times[0], times[-1], len(times)) == (first, last, len(texts))


def test_dates_that_are_regular_either_way_need_an_option(read_times):
    texts = [f"01/{n:02}/2020" for n in range(1, 13)]

    with pytest.raises(sc.InputError, match=r"ambiguous.*--date-format.*%d/%m/%Y"):
        read_times(texts)
    assert read_times(texts, date_format="%d/%m/%Y")[-1] == date(2020, 12, 1)
    assert read_times(texts, date_format="%m/%d/%Y")[-1] == date(2020, 1, 12)


@pytest.mark.parametrize("slip", ["2020-02-30", "2020-13-01", "2O20-03-01", "soon", ""])
def test_a_mistyped_date_is_named_with_its_line(read_times, slip):
    with pytest.raises(sc.InputError, match=f"data.csv: Column 'date', line 4: .*{slip}"):
        read_times(["2020-01-01", "2020-02-01", slip, "2020-04-01"])


@pytest.mark.parametrize("pattern", ["%d-%b", "%b %d"])
def test_days_without_a_year_are_not_taken_for_months(read_times, pattern):
    with pytest.raises(sc.InputError, match="no year"):
        read_times(DAYS.strftime(pattern))


def test_days_under_their_years_are_not_taken_for_months(read_times):
    days = pd.date_range("2022-12-01", periods=70).strftime("%d-%b")

    with pytest.raises(sc.InputError, match="'01-Dec' seems to have no year"):
        read_times(["2022", *days[:31], "2023", *days[31:]])


def test_the_last_moment_of_a_day_stays_in_that_day(read_times):
    ends = pd.date_range("2020-01-31", periods=14, freq="ME")

    times = read_times(ends.strftime("%m/%d/%Y 23:59:59.9999999"))

    assert [time.date() for time in times] == list(ends.date)


def test_dates_that_a_spreadsheet_half_swapped_are_refused(read_times):
    days = pd.date_range("2020-01-01", periods=366)

    with pytest.raises(sc.InputError, match=r"line 3: .*other way round"):
        read_times([f"{day:%m/%d/%Y}" if day.day <= 12 else f"{day:%d/%m/%Y}" for day in days])


def test_years_stacked_on_months_are_skipped(read_times):
    assert len(read_times(["2019", "2020", "2020 Q1", "2020 JAN", "2020 FEB", "2020 MAR"])) == 3


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("Year,Month,v\n2019,Dec,1.5\n2020,Jan,4.5\n,Feb,2.5", date(2020, 2, 1)),
        ("year,quarter,v\n2019,4,1.5\n2020,1,4.5\n2020,2,2.5", date(2020, 4, 1)),
        ("year,month_num,v\n2019,12,1.5\n2020,1,4.5\n2020,2,2.5", date(2020, 2, 1)),
        ("FY,half,v\n2019,H2,1.5\n2020,H1,4.5\n2020,H2,2.5", date(2020, 7, 1)),
        (
            "year,quarter,Week No,v\n2019,4,52,1.5\n2020,1,1,4.5\n2020,1,2,2.5",
            date(2020, 1, 6),
        ),
        ("year,month,day,v\n2020,1,30,1.5\n2020,1,31,4.5\n2020,2,1,2.5", date(2020, 2, 1)),
        (
            "Date,Time,v\n2020-01-01,22:00,1.5\n2020-01-01,23:00,4.5\n2020-01-02,00:00,2.5",
            datetime(2020, 1, 2),
        ),
        (
            "date,hour,v\n2020-01-01,22,1.5\n2020-01-01,23,4.5\n2020-01-02,0,2.5",
            datetime(2020, 1, 2),
        ),
    ],
)
def test_a_time_split_over_columns(file, text, last):
    table = sc.read(file(text))

    assert table["ds"][-1] == last
    assert table["y"].to_list() == [1.5, 4.5, 2.5]


def test_october_stored_as_a_number_is_not_january(read_times):
    texts = [float(text) for text in MONTHS.strftime("%Y.%m")]

    assert read_times(texts) == list(MONTHS.date)


@pytest.mark.parametrize(
    ("times", "pattern"),
    [
        (DAYS, "%y%m%d"),
        (DAYS - pd.DateOffset(years=4), "%y%m%d"),
        (DAYS, "%d%m%Y"),
        (DAYS, "%m%d%Y"),
        (DAYS, "%Y%j"),
        (HOURS, "%Y%m%d%H"),
        (HOURS, "%Y%m%d%H%M"),
    ],
)
def test_dates_without_separators_are_not_taken_for_counts(read_times, times, pattern):
    numbers = [int(text) for text in times.strftime(pattern)]

    with pytest.raises(sc.InputError, match=f"look like dates.*'{pattern}'"):
        read_times(numbers)
    assert list(pd.to_datetime(read_times(numbers, date_format=pattern))) == list(times)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "America/New_York"])
def test_zone_abbreviations_tell_a_doubled_hour_apart(read_times, zone):
    hours = pd.date_range("2023-10-28", "2023-11-06", freq="h", tz=zone)

    read = read_times(hours.strftime("%Y-%m-%d %H:%M:%S %Z"))

    assert [time.timestamp() for time in read] == [time.timestamp() for time in hours]


def test_a_mistyped_year_does_not_set_where_the_forecast_starts(read_times):
    texts = list(MONTHS.strftime("%Y-%m"))
    texts[5] = "2098-06"

    with pytest.raises(sc.InputError, match=r"2098-06-01, lies far beyond .* 2000-06-01"):
        read_times(texts)
    assert read_times([*texts, "2098-05"])[-1] == date(2098, 6, 1)


@pytest.mark.parametrize("layout", ["long", "newest first", "wide"])
@pytest.mark.parametrize("pattern", ["%b", "%B"])
def test_months_under_a_financial_year_are_not_shuffled(file, layout, pattern):
    months = pd.date_range("2020-04-01", periods=24, freq="MS")
    names = list(months.strftime(pattern))
    rows = [f"{2020 + n // 12},{name},{n}.5" for n, name in enumerate(names)]
    lines = {
        "long": ["year,month,v", *rows],
        "newest first": ["year,month,v", *rows[::-1]],
        "wide": [",".join(["year", *names[:12]]), "2020" + ",1.5" * 12, "2021" + ",2.5" * 12],
    }

    with pytest.raises(sc.InputError, match="financial years"):
        sc.read(file("\n".join(lines[layout])))


def test_periods_of_a_day_are_not_taken_for_series(file):
    rows = [f"2024-01-0{day},{period},1.5" for day in (1, 2, 3) for period in range(1, 49)]

    with pytest.raises(sc.InputError, match="more than once"):
        sc.read(file("\n".join(["date,settlement_period,load", *rows])), target="load")


@pytest.mark.parametrize("corner", ["Month", ""])
@pytest.mark.parametrize("parts", [GERMAN, ["Q1", "Q2", "Q3", "Q4"]])
def test_a_column_per_year_is_one_series(file, corner, parts):
    n = len(parts)
    rows = [f"{part},{i}.5,{n + i}.5,{f'{2 * n}.5' * (i == 0)}" for i, part in enumerate(parts)]

    table = sc.read(file("\n".join([f"{corner},2020,2021,2022", *rows, "Total,99,99,99"])))

    assert table["y"].to_list() == [i + 0.5 for i in range(2 * n + 1)]
    assert (table["ds"][0], table["ds"][-1]) == (date(2020, 1, 1), date(2022, 1, 1))

import sys

import click
import pytest

import steadycast as sc
from steadycast.cli.main import run
from steadycast.cli.models import models_options


def models(line):
    command = click.command()(models_options(lambda models: models))
    return command.main(line.split(), standalone_mode=False)


def test_no_model_option_leaves_the_choice_to_the_job():
    assert models("") is None
    assert models("--no-robust --lower 0") == [sc.Blend(robust=False, lower=0)]
    assert models("--max-p 1") == [sc.SteadyARIMA(max_p=1)]


def test_an_order_alone_implies_arima():
    line = "--order 0,1,1 --seasonal-order 0,1,1 --season-length 12 --fixed ma1=-0.4 --no-constant"

    assert models(line) == [
        sc.ARIMA((0, 1, 1), (0, 1, 1), season_length=12, fixed={"ma1": -0.4}, constant=False)
    ]


def test_each_option_goes_to_the_models_that_have_it():
    line = "--model naive --model auto-arima --d search --D 0 --max-p 2 --max-P 1 --transform log"

    assert models(line) == [
        sc.Naive(transform="log"),
        sc.AutoARIMA(d="search", D=0, max_p=2, max_P=1, transform="log"),
    ]


@pytest.mark.parametrize(
    ("text", "expected"), [("auto", "auto"), ("24,168", (24, 168)), ("52.18", 52.18)]
)
def test_season_lengths(text, expected):
    assert models(f"--season-length {text}")[0].season_length == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("trend", sc.Trend()),
        ("fourier:365.25", sc.Fourier(365.25)),
        ("fourier:7:2", sc.Fourier(7, harmonics=2)),
        ("radial-basis", sc.RadialBasis()),
        ("radial-basis:6", sc.RadialBasis(centres=6)),
        ("lag:a:b:2", sc.Lag("a:b", 2)),
        ("hinge:fx", sc.Hinge("fx")),
        ("event:2020-03..2020-06", sc.Event("2020-03", "2020-06")),
        ("event:2020-03-01T10:00", sc.Event("2020-03-01T10:00")),
    ],
)
def test_terms(text, expected):
    assert list(models(f"--term {text}")[0].terms) == [expected]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--model naive --order 1,0,0", "--order does not apply to naive"),
        ("--model theta --max-P 1", "--max-P does not apply to theta"),
        ("--model prophet", "no model 'prophet'"),
        ("--model nowhere:f", "No module named 'nowhere'"),
        ("--model math:pi", "a function of (y, horizon)"),
        ("--model signal", "signal:COLUMN"),
        ("--model naive --model drift", "takes one --model"),
        ("--order 1,1", "such as 0,1,1"),
        ("--season-length monthly", "such as 12"),
        ("--term lag:price", "lag:COLUMN:STEPS"),
        ("--lower zero", "auto, none or a number"),
        ("--transform sqrt", "boxcox, auto or a number"),
        ("--fixed ma1", "NAME=VALUE"),
        ("--level high", "percentages"),
    ],
)
def test_a_mistaken_option_is_refused_before_the_file_is_read(capsys, line, words):
    assert run(["forecast", "absent.csv", "--horizon", "1", *line.split()]) == 2

    (message,) = capsys.readouterr().err.splitlines()
    assert words in message and "absent.csv" not in message


def test_a_function_of_this_folder_is_a_model_and_what_it_prints_stays_out_of_the_table(
    tmp_path, monkeypatch, capsys
):
    code = "print('loading')\ndef last(y, h):\n    print('working')\n    return [y[-1] - 9] * h"
    (tmp_path / "my_rules.py").write_text(code)
    (tmp_path / "in.csv").write_text("t,y\n" + "".join(f"{t},{t}\n" for t in range(1, 9)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [place for place in sys.path if place])
    line = "forecast in.csv --time t --horizon 1 --model my_rules:last --lower 0.5"

    assert run(line.split()) == 0

    out, err = capsys.readouterr()
    assert [row.split(",")[:2] for row in out.splitlines()] == [["t", "forecast"], ["9", "0.5"]]
    assert "loading" in err and "working" in err

import json
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from dvw_assets import UserError, open_study
from dvw_tests import REPOSITORY, scripted_engine


def test_python_gives_what_the_commands_do(lab, in_process):
    with pytest.raises(UserError, match="no chains"):
        open_study("small", lab.data).chains()
    lab.dvw("run", "small", "--engine", scripted_engine.NAME)
    study = open_study("small", data=str(lab.data))
    written = pl.read_csv(lab.root / "report" / "tables" / "surface.csv")
    assert_frame_equal(
        study.table("surface").select(written.columns), written, check_dtypes=False, abs_tol=1e-4
    )
    for name in study.tables():
        assert list(study.columns(name)) == study.table(name).columns
    chains = study.chains(text=True)
    assert chains.height == 2 * 6 * 4 * 3
    assert set(chains["text"]) == set(lab.chains()["text"])
    assert chains.select(pl.col("prompt").str.contains(pl.col("question"), literal=True).all()).item()
    printed = json.loads(lab.dvw("advise", "small", "--budget", "64", "--json"))
    assert [arm.accuracy for arm in study.advise(64).arms] == [arm["accuracy"] for arm in printed]
    with pytest.raises(UserError, match="It needs a mode that states the cap"):
        study.table("told")
    with pytest.raises(UserError, match=r"The tables are .*surface"):
        study.table("surfaces")

    lab.write_problems(6, gold="3")
    assert study.chains().filter("correct")["answer"].unique().to_list() == ["3"]


def test_it_loads_neither_dagster_nor_torch(lab, fill):
    fill()
    program = (
        "import sys, dvw_assets; study = dvw_assets.open_study('small', sys.argv[1]); "
        "study.table('splits'); study.chains(text=True); study.advise(); "
        "print({'dagster', 'torch', 'transformers'} & set(sys.modules))"
    )
    ran = subprocess.run(
        [sys.executable, "-c", program, lab.data], cwd=REPOSITORY, capture_output=True, text=True
    )
    assert ran.stdout == "set()\n", ran.stderr

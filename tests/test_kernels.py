"""The compiled kernels stay within their arrays, their caches and the user's patience."""

import ast
import logging
import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from helpers import chain, noise, selection

import bayescorr as bc
from bayescorr import progress
from bayescorr.numerics.compiled import kernel

PACKAGE = Path(bc.__file__).parent


def test_no_degenerate_state_leads_a_kernel_out_of_bounds(tmp_path):
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = Path(__file__).with_name("degenerate_states.py")
    subprocess.run([sys.executable, script], env=os.environ | checked, check=True, timeout=400)


def test_kernels_import_only_what_their_cache_key_covers():
    for path in PACKAGE.rglob("*.py"):
        tree = ast.parse(path.read_text(encoding="utf-8"))
        functions = [x for x in ast.walk(tree) if isinstance(x, ast.FunctionDef)]
        decorators = [ast.unparse(x) for function in functions for x in function.decorator_list]
        if any(name.endswith("kernel") for name in decorators):
            own_folder = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
            imported = [x.module for x in ast.walk(tree) if isinstance(x, ast.ImportFrom)]
            for module in imported:
                if module.startswith("bayescorr"):
                    assert module.startswith((own_folder, "bayescorr.numerics")), path


def test_the_user_is_told_once_that_kernels_are_compiling(caplog, monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    progress.announce_compiling.cache_clear()
    with caplog.at_level(logging.WARNING, "bayescorr"):
        assert kernel(lambda x: x + 1)(1) == kernel(lambda x: 2 * x)(1)
    assert caplog.text.count("compiling, once") == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("fault", ["a copy of earlier values", "asked once a day"])
def test_a_state_that_turns_singular_names_its_variable(fault):
    subject, prompt = np.divmod(np.arange(20 * 30), 30)
    data = chain(600, 4, rho=0.4) + noise(20, 4, 1).to_numpy()[subject]
    if fault == "asked once a day":
        data["v2"] = data["v2"].groupby(np.arange(600) // 6).transform("first")
    else:
        data["v2"] = data["v0"].groupby(subject).shift(1)
    data = data.assign(subject=subject, day=prompt // 6, prompt=prompt % 6)
    time = ["day", "prompt"] if fault == "asked once a day" else True
    with pytest.raises(ValueError, match="became singular, because 'v2' is determined exactly"):
        selection(data if time is not True else data.iloc[:, :5], groups="subject", time=time)


def test_a_home_that_cannot_be_written_gives_the_remedy(tmp_path):
    script = "import pytensor; pytensor.config.base_compiledir.joinpath('numba').touch()\n"
    script += "import bayescorr.distributions"
    flags = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | flags, capture_output=True, text=True
    )
    assert "set PYTENSOR_FLAGS=base_compiledir=" in done.stderr

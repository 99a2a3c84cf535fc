import json

import pytest

import fastops
from fastops.cli import main
from tests.processes import python

pytestmark = pytest.mark.native


def test_the_table_and_the_json_agree(capsys):
    assert main(["info", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["tiers"] == list(fastops.available_tiers())
    assert set(found["active_variants"]) == fastops.active_variants()
    assert found["threads"] == fastops.get_num_threads()
    assert main(["info"]) == 0
    table = capsys.readouterr().out
    assert found["cpu"] in table
    assert f"{found['speedups']['expected_speedup_convolution']:.2f}x" in table


@pytest.mark.parametrize("arguments", [[], ["inf"], ["info", "--csv"]])
def test_wrong_usage(arguments):
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    assert stopped.value.code == 2


def test_as_a_module():
    code = "import runpy, sys; sys.argv[1:] = ['info']; runpy.run_module('fastops', run_name='__main__')"
    assert "scalar over scalar" in python(code, env={"FASTOPS_TIER": "scalar"}).stdout

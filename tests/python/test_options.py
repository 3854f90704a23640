"""Device options, by keyword and from the environment."""

import json

import pytest

import anymetal as am
from anymetal.cli.devices import devices
from child_process import run_python

# Variable: option, its default, a text and the value which that gives, and what a wrong text is told.
VARIABLES = {
    "ANYMETAL_STORAGE_MODE": ("storage", "private", "Shared", "shared", "private, shared and managed"),
    "ANYMETAL_DISPATCH": ("dispatch", "concurrent", "SERIAL", "serial", "concurrent and serial"),
    "ANYMETAL_HAZARDS": ("hazards", "ranges", "bUFFERS", "buffers", "ranges, buffers and manual"),
    "ANYMETAL_REFERENCES": ("references", "unretained", "Retained", "retained", "unretained and retained"),
    "ANYMETAL_CHECK": ("check", False, "On", True, "off"),
    "ANYMETAL_SHUFFLE": ("shuffle", 0, "7", 7, "from 0 to"),
    "ANYMETAL_CACHE_SIZE": ("cache_size", 1 << 30, "4294967296", 1 << 32, "from 0 to"),
}
OPTIONS = [option for option, *_ in VARIABLES.values()]


def options_in_child(device, variables, keywords=""):
    script = f"""
import json, anymetal as am
device = am.Device({device.name!r}, {keywords})
print(json.dumps([getattr(device, option) for option in {OPTIONS}]))
"""
    child = run_python(script, **variables)
    assert child.stderr == ""
    return json.loads(child.stdout)


def test_keywords_take_any_case_and_read_back_in_lower_case(device):
    modes = {"storage": "shared", "dispatch": "serial", "hazards": "manual", "references": "retained"}
    others = {"check": True, "shuffle": 3, "cache_size": 1 << 33, "spare_memory": 1 << 20}
    opened = am.Device(device.name, **{name: mode.upper() for name, mode in modes.items()}, **others)
    assert {name: getattr(opened, name) for name in modes | others} == modes | others
    assert opened == am.Device(device.name, **modes, **others)
    assert opened.zeros(1).buffer.storage == opened.allocate(1).storage == "shared"


def test_none_means_the_default(device):
    assert am.Device(device.name, **dict.fromkeys(OPTIONS)) == device


def test_variables_take_any_case(device):
    texts = {variable: row[2] for variable, row in VARIABLES.items()}
    assert options_in_child(device, texts) == [row[3] for row in VARIABLES.values()]


def test_empty_variables_mean_the_default(device):
    assert options_in_child(device, dict.fromkeys(VARIABLES, "")) == [row[1] for row in VARIABLES.values()]


def test_a_keyword_overrides_its_variable(device):
    assert options_in_child(device, {"ANYMETAL_STORAGE_MODE": "shared"}, "storage='private'")[0] == "private"


@pytest.mark.parametrize("variable", VARIABLES)
def test_a_wrong_variable_lists_the_valid_values(variable):
    message = run_python("import anymetal; anymetal.Device('cpu')", **{variable: "sometimes"}).stderr.splitlines()[-1]
    assert message.startswith(f"anymetal.errors.ArgumentError: {variable} is 'sometimes'")
    assert VARIABLES[variable][4] in message


def test_counters_can_be_reset(device):
    device.reset_counters()
    device.synchronize()
    device.synchronize(timeout=60)
    assert device.counters()["syncs"] == 2
    device.reset_counters()
    counters = device.counters()
    assert (counters["syncs"], counters["peak_bytes"]) == (0, counters["active_bytes"])


def test_the_devices_command_shows_a_compiler_problem(monkeypatch, capsys):
    assert am.backends()[-1].compiler_problem is None
    monkeypatch.setenv("ANYMETAL_CXX", "/no/such/compiler")
    devices()
    assert "cpu cannot compile kernels: ANYMETAL_CXX is '/no/such/compiler'" in capsys.readouterr().out
    devices(as_json=True)
    assert "/no/such/compiler" in json.loads(capsys.readouterr().out)["backends"][-1]["compiler_problem"]

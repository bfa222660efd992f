import json

import pytest

import paddle
from paddle import utils


def test_version_checks_see_the_api():
    version = paddle.version
    assert version.full_version == paddle.__version__
    assert (version.major, version.minor) == ("3", "3")
    utils.require_version("2.4.0")
    utils.require_version("3", "3.4")


@pytest.mark.parametrize("bounds", [("3.10",), ("1.8", "2.6.2")])
def test_another_version_is_refused(bounds):
    with pytest.raises(RuntimeError, match=r"is needed, but Oarlock has the API of 3\.3"):
        utils.require_version(*bounds)


def test_a_version_that_is_none_is_named():
    with pytest.raises(ValueError, match="'latest'"):
        utils.require_version("latest")
    with pytest.raises(TypeError, match="must be a str"):
        utils.require_version(3.0)


def test_try_import():
    assert utils.try_import("json") is json
    with pytest.raises(ImportError, match="pip install no_such_package"):
        utils.try_import("no_such_package.inner")
    with pytest.raises(ImportError, match=r"^our words$"):
        utils.try_import("no_such_package", "our words")


def test_deprecated():
    def old(x):
        """Adds one."""
        return x + 1

    assert utils.deprecated(since="9.0", level=1)(old)(1) == 2
    with pytest.warns(DeprecationWarning, match="since 2.0. Use new instead"):
        assert utils.deprecated("new", "2.0", level=1)(old)(1) == 2
    with pytest.raises(RuntimeError, match="is deprecated"):
        utils.deprecated(level=2)(old)(1)
    assert old.__doc__.endswith("Adds one.")


def test_run_check_finds_a_wrong_op(monkeypatch, capsys):
    monkeypatch.setattr("paddle.utils.install_check.count_of", lambda kind: 0)
    utils.run_check()
    assert "work on cpu" in capsys.readouterr().out
    monkeypatch.setattr(paddle, "tanh", paddle.sin)
    with pytest.raises(RuntimeError, match="wrong gradient on cpu"):
        utils.run_check()

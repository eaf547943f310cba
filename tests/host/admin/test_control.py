"""The control socket, from both ends."""

import json
import os
import stat
from contextlib import closing
from functools import partial

import pytest
import trio

from gateway.base.errors import UserError
from gateway.cli.asking import NotRunning, ask
from gateway.host.admin import accepting, control, control_path
from tests.host.lans import Notes


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """Stand-ins for /tmp and /run."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.delenv("RUNTIME_DIRECTORY", raising=False)
    monkeypatch.setattr(control_path, "SERVICES", tmp_path / "run")
    monkeypatch.setattr(control_path, "_private_folders", lambda user: [tmp_path / "tmp" / f"longhaul-{user}"])


@pytest.fixture
def serve(nursery, stack):
    def serve(config, chosen=None, text=""):
        async def name(request):
            return {"config": config.name}

        config.write_text(text)
        opened = stack.enter_context(closing(control.open_control(chosen, config, Notes())))
        nursery.start_soon(accepting.serve, opened.listener, partial(control.converse, {"name": name}), 5)
        return opened

    return serve


async def name_at(config):
    return (await trio.to_thread.run_sync(ask, config, "name"))["config"]


async def test_gateways_on_one_host_are_told_apart_by_their_configs(serve, tmp_path, monkeypatch):
    first, _ = serve(tmp_path / "a.toml"), serve(tmp_path / "b.toml")
    monkeypatch.chdir(tmp_path / "tmp")
    assert [await name_at(each) for each in (tmp_path / "b.toml", type(tmp_path)("../a.toml"))] == ["b.toml", "a.toml"]
    assert await name_at(first.path) == "a.toml"
    assert [stat.S_IMODE(each.stat().st_mode) for each in (first.path, first.path.parent)] == [0o660, 0o700]


async def test_a_service_is_found_from_a_shell_without_its_environment(serve, tmp_path, monkeypatch):
    (folder := tmp_path / "run" / "knox").mkdir(parents=True)
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(folder))
    assert serve(tmp_path / "knox.toml").path.parent == folder
    monkeypatch.delenv("RUNTIME_DIRECTORY")
    assert await name_at(tmp_path / "knox.toml") == "knox.toml"


async def test_a_long_path_works_and_is_found_in_a_file_that_no_longer_parses(serve, tmp_path):
    (folder := tmp_path / ("deep" * 50)).mkdir()
    serve(folder / "knox.toml", folder / "c.sock", '[site]\ncontrol = "c.sock"\nrate = 56 kbit')
    assert await name_at(folder / "knox.toml") == "knox.toml"


async def test_the_socket_of_a_killed_gateway_is_replaced(serve, tmp_path):
    (config := tmp_path / "knox.toml").touch()
    control.open_control(None, config, Notes()).listener.close()
    with pytest.raises(NotRunning):
        ask(config, "name")
    serve(config)
    assert await name_at(config) == "knox.toml"


def test_a_chosen_name_is_never_taken_from_a_file_or_a_live_gateway(tmp_path, stack):
    (tmp_path / "key.pem").write_text("precious")
    stack.enter_context(closing(control.ControlSocket(tmp_path / "live")))
    for name, why in {"key.pem": "not a socket", "live": "another program", "no/folder": "No such file"}.items():
        with pytest.raises(UserError, match=why):
            control.open_control(tmp_path / name, tmp_path / "knox.toml", Notes())
    assert (tmp_path / "key.pem").read_text() == "precious"


def test_a_default_folder_that_others_can_write_is_not_used_and_stops_nothing(tmp_path):
    (folder := tmp_path / "tmp" / f"longhaul-{os.geteuid()}").mkdir()
    folder.chmod(0o777)
    assert control.open_control(None, tmp_path / "knox.toml", notes := Notes()) is None
    assert notes.said("There is no control socket") and control_path.likely_paths(tmp_path / "knox.toml") == []


@pytest.mark.parametrize("line", [b"\xff\n", b"[]\n", b'{"verb": []}\n', b'{"verb": "halt"}\n', b"[" * 5000])
async def test_a_bad_request_gets_one_refusal(serve, tmp_path, line):
    with control_path.address_of(serve(tmp_path / "knox.toml").path) as address:
        stream = await trio.open_unix_socket(address)
    async with stream:
        await stream.send_all(line)
        assert "does not know that request" in json.loads(await stream.receive_some())["error"]
    assert await name_at(tmp_path / "knox.toml") == "knox.toml"

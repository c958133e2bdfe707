"""`generate --lang grpc`: stubs and servicers that talk to each other, and to C++."""

import asyncio
import importlib
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from pyschema import EncodeError
from pyschema.flatc import include_dir, run_flatc
from tests.support import missing, need_module, need_program, run_cli
from tests.support.mirrors import assert_linters_pass

grpc = need_module("grpc")

HERE = Path(__file__).parent
REPLIES = ["fig 1", "fig 1", "fig 2", "sum 7", "pear 6", "pear 8"]
DIRECT = [("grpc.enable_http_proxy", 0)]
STYLES = pytest.mark.parametrize("style", ["Blocking", "Async"])


def run(command, status=0):
    result = run_cli(*command.split())
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    folder = tmp_path_factory.mktemp("services")
    assert run_cli("generate", HERE / "kv.fbs", "-o", folder / "kv_wire", "--lang", "grpc").exit_code == 0
    shutil.copy(HERE / "kv_user.py", folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module("kv_user")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(HERE / "kv.fbs", tmp_path)
    return tmp_path


@contextmanager
def serving(user, style):
    """Give the port of a server on loopback, whose servicer is the user's class of this name."""
    add, servicer = sys.modules["kv_wire.kv_grpc"].add_StoreServicer_to_server, getattr(user, style)()
    if style != "Async":
        server = grpc.server(ThreadPoolExecutor(2))
        add(servicer, server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield port
        finally:
            server.stop(None)
        return

    async def start():
        server = grpc.aio.server()
        add(servicer, server)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        return server, port

    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    server, port = loop.run_until_complete(start())
    thread.start()
    try:
        yield port
    finally:
        asyncio.run_coroutine_threadsafe(server.stop(None), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def connect(port, module=grpc):
    return module.insecure_channel(f"127.0.0.1:{port}", DIRECT)


def replies(user, port, style):
    async def call_async():
        async with connect(port, grpc.aio) as channel:
            return await user.call_async(channel)

    with connect(port) as channel:
        entries = asyncio.run(call_async()) if style == "Async" else user.call(channel)
    return [f"{entry.name} {entry.size}" for entry in entries]


@pytest.mark.parametrize(
    ("server", "client"), [("Blocking",) * 2, ("Blocking", "Async"), ("Async", "Blocking")]
)
def test_all_four_kinds_of_call(user, server, client):
    with serving(user, server) as port:
        assert replies(user, port, client) == REPLIES


@STYLES
def test_a_damaged_request_gets_an_error_and_the_server_lives(user, style):
    with serving(user, style) as port, connect(port) as channel:
        for send in (
            lambda: channel.unary_unary("/demo.kv.Store/Get")(b"\xff" * 16),
            lambda: list(channel.unary_stream("/demo.kv.Store/List")(b"")),
            lambda: channel.stream_unary("/demo.kv.Store/Sum")(iter([user.SENT[0].to_bytes(), b"\xff" * 16])),
            lambda: list(channel.stream_stream("/demo.kv.Store/Double")(iter([b"\xff" * 16]))),
        ):
            with pytest.raises(grpc.RpcError) as caught:
                send()
            assert caught.value.code() in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.UNKNOWN)
        assert replies(user, port, "Blocking") == REPLIES


def test_a_damaged_stream_does_not_seem_to_end_cleanly(user, monkeypatch):
    whole = []
    monkeypatch.setattr(user.Blocking, "Sum", lambda self, entries, context: whole.append(list(entries)))
    with (
        serving(user, "Blocking") as port,
        connect(port) as channel,
        pytest.raises(grpc.RpcError, match="Entry"),
    ):
        channel.stream_unary("/demo.kv.Store/Sum")(iter([user.SENT[0].to_bytes(), b"\xff" * 16]))
    assert whole == []


@pytest.mark.parametrize("method", ["Get", "List", "Sum", "Double"])
def test_a_damaged_response_raises_in_an_asyncio_client(user, method):
    handlers = {
        "Get": grpc.unary_unary_rpc_method_handler(lambda *_: b"\xff" * 16),
        "List": grpc.unary_stream_rpc_method_handler(lambda *_: iter([b"\xff" * 16])),
        "Sum": grpc.stream_unary_rpc_method_handler(lambda *_: b"\xff" * 16),
        "Double": grpc.stream_stream_rpc_method_handler(lambda *_: iter([b"\xff" * 16])),
    }
    server = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("demo.kv.Store", handlers)]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()

    async def receive():
        async with connect(port, grpc.aio) as channel:
            call = getattr(user.StoreStub(channel), method)(
                user.Key("") if method in ("Get", "List") else iter([])
            )
            return await call if method in ("Get", "Sum") else [reply async for reply in call]

    try:
        with pytest.raises(grpc.RpcError, match="the response is damaged"):
            asyncio.run(receive())
    finally:
        server.stop(None)


@pytest.mark.parametrize("way", ["Get", "List", "Sum", "Double", "write"])
def test_a_request_that_cannot_be_written_raises_in_an_asyncio_client(user, way):
    bad = user.Entry("fig", "large")

    async def entries():
        yield user.SENT[0]
        yield bad

    async def send(port):
        async with connect(port, grpc.aio) as channel:
            stub = user.StoreStub(channel)
            if way == "write":
                return await stub.Sum().write(bad)
            request = {"Sum": [user.SENT[0], bad], "Double": entries()}.get(way, user.Key(3))
            call = getattr(stub, way)(request, timeout=30)
            return await call if way in ("Get", "Sum") else [reply async for reply in call]

    with serving(user, "Blocking") as port, pytest.raises(EncodeError, match=r"Key\.name|Entry\.size"):
        asyncio.run(send(port))


@STYLES
def test_a_response_that_cannot_be_written_ends_its_call_with_an_error(user, style, monkeypatch):
    entry = user.Entry
    monkeypatch.setattr(user, "Entry", lambda name, size: entry(name, "large"))
    with serving(user, style) as port, connect(port) as channel:
        stub = user.StoreStub(channel)
        for receive in (
            lambda: stub.Get(user.Key("fig")),
            lambda: next(stub.List(user.Key("fig"))),
            lambda: stub.Sum(iter(user.SENT)),
            lambda: next(stub.Double(iter(user.SENT))),
        ):
            with pytest.raises(grpc.RpcError) as caught:
                receive()
            assert caught.value.code() in (grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN)


def test_a_method_that_is_not_overridden_and_a_request_of_the_wrong_table(user):
    with serving(user, "StoreServicer") as port, connect(port) as channel:
        with pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):
            user.StoreStub(channel).Get(user.Key("fig"))
        with pytest.raises(grpc.RpcError, match="serializing request"):
            user.StoreStub(channel).Get(user.Entry("fig"))


def test_generated_code_and_its_user_pass_the_linters_whatever_the_names(folder):
    Path("odd.fbs").write_text(f"""
        include "kv.fbs";
        table Stub {{}} table OddStub {{}} table Context {{}} table {"Long" * 12} {{}}
        rpc_service Odd {{
            class(Stub): OddStub; Stub(Stub): Context; serve(demo.kv.Key): Stub (streaming: "bidi");
            unary_unary({"Long" * 12}): {"Long" * 12}; unimplemented(Stub): Stub;
        }}
        namespace other;
        rpc_service Odd {{ Get(Stub): Stub; }}
    """)
    run("generate odd.fbs -o kv_wire --lang grpc")
    subprocess.run([sys.executable, "-c", "import kv_wire.odd_grpc"], check=True)
    assert_linters_pass(folder)
    shutil.copy(HERE / "kv_user.py", folder)
    subprocess.run([sys.executable, "-m", "mypy", "--strict", "kv_user.py"], check=True)


@pytest.mark.parametrize("is_configured", [False, True])
def test_check_keeps_services_current(folder, is_configured):
    generate, check = "generate kv.fbs -o wire", "check kv.fbs --mirror wire"
    if is_configured:
        Path("pyproject.toml").write_text(
            '[tool.pyschema]\nschemas = ["kv.fbs"]\noutput = "wire"\nlanguages.grpc = {}'
        )
        generate, check = "generate", "check"
    run(f"{generate} --lang grpc")
    run(check)
    schema = Path("kv.fbs").read_text()
    Path("kv.fbs").write_text(schema.replace("Get(", "Find("))
    assert "kv_grpc.py has" in run(check, 1)
    run(generate)
    run(check)
    Path("kv.fbs").write_text(schema.partition("///")[0])
    assert "removed wire/kv_grpc.py" in run(generate).replace("\\", "/")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('table T {} rpc_service S { M(T): T (streaming: "both"); }', "`streaming` is one of"),
        ('include "kv.fbs";', "kv_grpc.py is needed for the services of"),
    ],
)
def test_what_cannot_be_generated(folder, text, message):
    Path("kv_grpc.fbs").write_text(text)
    assert message in run("generate kv_grpc.fbs -o wire --lang grpc", 2)
    assert not Path("wire").exists()


def test_without_grpcio_the_error_names_the_extra():
    code = "import sys; sys.modules['grpc'] = None; import pyschema.rpc"
    assert (
        "pyschema-fbs[grpc]"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("peer")
    found = subprocess.run(
        [need_program("pkg-config"), "--libs", "grpc++", "protobuf"], capture_output=True, text=True
    )
    if found.returncode:
        missing("gRPC for C++")
    run_flatc(["--cpp", "--grpc", HERE / "kv.fbs"], cwd=folder)
    sources = [HERE / "kv_peer.cpp", folder / "kv.grpc.fb.cc"]
    options = ["-std=c++17", "-I", include_dir(), "-I", folder, "-o", folder / "peer"]
    subprocess.run([need_program("g++"), *options, *sources, *found.stdout.split()], check=True)
    return folder / "peer"


@pytest.mark.witness
@STYLES
def test_a_cpp_client_talks_to_our_server(user, peer, style):
    with serving(user, style) as port:
        done = subprocess.run([peer, "call", str(port)], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout.splitlines()) == (0, REPLIES)


@pytest.mark.witness
@STYLES
def test_our_client_talks_to_a_cpp_server(user, peer, style):
    with subprocess.Popen([peer, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert replies(user, int(server.stdout.readline()), style) == REPLIES

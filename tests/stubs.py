"""The modules that are generated from `proto/`. Run this module to bring them up to date."""

import re
import tempfile
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).parents[1]
RPC = ROOT / "services/tocsin/rpc"


def modules():
    with tempfile.TemporaryDirectory() as folder:
        outputs = [f"--{kind}_out={folder}" for kind in ("python", "pyi", "grpc_python")]
        protos = map(str, sorted(ROOT.glob("proto/tocsin/v1/*.proto")))
        assert protoc.main(["protoc", f"--proto_path={ROOT / 'proto'}", *outputs, *protos]) == 0
        Path(folder, "tocsin/v1/events_pb2_grpc.py").unlink()  # It has no service.
        # protoc names modules after the folders of their sources.
        return {
            RPC / path.name: re.sub(r"tocsin\.v1(?= import|\.\w+_pb2)", "tocsin.rpc", path.read_text())
            for path in Path(folder, "tocsin/v1").iterdir()
        }


if __name__ == "__main__":
    for path, text in modules().items():
        path.write_text(text)

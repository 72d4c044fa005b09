"""The same weights in eager PyTorch behind other servers, each set up as its documentation shows.

Run by speed.py as: peers.py ray|litserve MODEL PORT fp32|mixed
"""

import base64
import io
import signal
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

BATCH, WAIT_SECONDS = 8, 0.01


class Eager:
    def __init__(self, folder, precision):
        import torch

        from endorank.ranker.hardware import mixed_precision
        from endorank.ranker.model import Model
        from endorank.ranker.weights import unpack

        torch.set_num_threads(psutil.cpu_count(logical=False))
        self.ranker, self.inference = unpack(Model.read(Path(folder))), torch.inference_mode
        self.precision = (
            (lambda: mixed_precision(torch.device("cpu"))) if precision == "mixed" else nullcontext
        )

    def __call__(self, frames):
        with self.inference(), self.precision():
            return self.ranker.passes(self.ranker.inputs(frames))[0].mean(dim=1).tolist()


def decode(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def behind_ray_serve(folder, port, precision):
    from endorank.cluster.start import ray_cluster
    from endorank.settings import Settings

    with suppress(KeyboardInterrupt), ray_cluster(Settings()):
        from ray import serve

        from endorank.v1 import campaign_pb2

        @serve.deployment(max_ongoing_requests=8 * BATCH)
        class Scoring:
            def __init__(self):
                self.model = Eager(folder, precision)

            @serve.batch(max_batch_size=BATCH, batch_wait_timeout_s=WAIT_SECONDS)
            async def score(self, frames):
                return self.model(frames)

            async def ImportFrames(self, request):  # borrowed: a unary call with bytes in and text out
                score = await self.score(decode(request.images[0].image))
                return campaign_pb2.ImportFramesResponse(results=[{"key": str(score)}])

        servicers = ["endorank.v1.campaign_pb2_grpc.add_CampaignServiceServicer_to_server"]
        serve.start(
            http_options={"port": port + 1}, grpc_options={"port": port, "grpc_servicer_functions": servicers}
        )
        serve.run(Scoring.bind(), logging_config={"enable_access_log": False})
        signal.pause()


if sys.argv[1:2] == ["litserve"]:  # at the top level, where its worker processes find the class
    import litserve

    class Api(litserve.LitAPI):
        def setup(self, device):
            self.model = Eager(sys.argv[2], sys.argv[4])

        def decode_request(self, request):
            return decode(base64.b64decode(request["image"]))

        def batch(self, inputs):
            return inputs

        def predict(self, frames):
            return self.model(frames)


if __name__ == "__main__":
    peer, folder, port, precision = sys.argv[1:]
    if peer == "ray":
        behind_ray_serve(folder, int(port), precision)
    else:
        server = litserve.LitServer(
            Api(max_batch_size=BATCH, batch_timeout=WAIT_SECONDS), accelerator="cpu", timeout=False
        )
        server.run(host="127.0.0.1", port=int(port), log_level="error", generate_client_file=False)

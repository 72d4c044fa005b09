"""timm's DINOv2 at 224, one pass in eager PyTorch, behind other servers, each set up as its documentation shows.

Run by speed.py as: peers.py ray|litserve PORT float32|bfloat16|tiny
"""

import base64
import io
import signal
import sys
from contextlib import suppress

import numpy as np
import psutil
from PIL import Image

BATCH, WAIT_SECONDS = 8, 0.01


class Eager:
    """Random weights time the same. `tiny` is one small block, to time a server's own work."""

    def __init__(self, kind):
        import timm
        import torch

        torch.set_num_threads(psutil.cpu_count(logical=False))
        self.torch = torch
        self.side, depth = (42, 1) if kind == "tiny" else (224, 12)
        self.dtype = torch.bfloat16 if kind == "bfloat16" else torch.float32
        network = timm.create_model(
            "vit_small_patch14_dinov2", img_size=self.side, depth=depth, num_classes=1
        )
        self.network = network.eval().to(self.dtype)

    def decode(self, data):
        image = Image.open(io.BytesIO(data)).convert("RGB")
        return np.asarray(image.resize((self.side, self.side), Image.Resampling.BILINEAR))

    def __call__(self, frames):
        with self.torch.inference_mode():
            images = self.torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2).to(self.dtype) / 255
            return self.network(images).flatten().tolist()


def behind_ray_serve(port, kind):
    from endorank.cluster.start import ray_cluster
    from endorank.settings import Settings

    with suppress(KeyboardInterrupt), ray_cluster(Settings()):
        from ray import serve

        from endorank.v1 import campaign_pb2

        @serve.deployment(max_ongoing_requests=8 * BATCH)
        class Scoring:
            def __init__(self):
                self.model = Eager(kind)

            @serve.batch(max_batch_size=BATCH, batch_wait_timeout_s=WAIT_SECONDS)
            async def score(self, frames):
                return self.model(frames)

            async def ImportFrames(self, request):  # borrowed: a unary call with bytes in and text out
                score = await self.score(self.model.decode(request.images[0].image))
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
            self.model = Eager(sys.argv[3])

        def decode_request(self, request):
            return self.model.decode(base64.b64decode(request["image"]))

        def batch(self, inputs):
            return inputs

        def predict(self, frames):
            return self.model(frames)


if __name__ == "__main__":
    peer, port, kind = sys.argv[1:]
    if peer == "ray":
        behind_ray_serve(int(port), kind)
    else:
        server = litserve.LitServer(
            Api(max_batch_size=BATCH, batch_timeout=WAIT_SECONDS), accelerator="cpu", timeout=False
        )
        server.run(host="127.0.0.1", port=int(port), log_level="error", generate_client_file=False)

"""Real workers that are short of memory, or that have cores to spare; and decoders' attention."""

import gzip
import json

BF16 = {"precision": {"autocast": "bfloat16"}}


def test_candidates_that_do_not_fit_together_are_parked_and_stay_interleaved(cli):
    model = cli.write(
        "net.py",
        """
        import torch
        from tunebench_runner.system import occupancy
        from tunebench_runner.workloads import parking
        def park(self, park=parking.Parking.park):
            park(self)
            print("parked")
        parking.Parking.park = park
        # A machine with room for one at work, and for the rest only without their gradients and moments.
        WEIGHTS = 4 * 4 * 64 * 65
        occupancy.room = lambda *_: {"device_room_bytes": 7 * WEIGHTS, "jobs": 1}
        occupancy.footprint = lambda _: {"held_bytes": 4 * WEIGHTS}
        occupancy.now_parked = lambda _: {"parked_bytes": WEIGHTS}
        def build():
            print("loaded")
            return torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(4))), (torch.randn(4, 64),)
        """,
    )
    compiled = {"compile": {"enabled": True, "backend": "aot_eager"}}
    candidates = {"eager": {}, "fused": {"training": {"optimizer": "fused"}}, "compiled": compiled}
    _, result, rows = cli.compare(model, candidates, "training")
    for row in rows.values():
        log = (cli.folder / "result" / row["log"]).read_text()
        assert (row["status"], row["schedule"], row["findings"]) == ("ok", "interleaved", [])
        assert log.count("loaded") <= 3 < log.count("parked")
    assert result["winner"]


# Its compiler waits for the other candidate's, and then times a kernel while that one is at work.
SIDE_BY_SIDE = """
    import os, pathlib, time, torch
    from torch._inductor.runtime.benchmarking import benchmarker
    here = pathlib.Path(__file__).parent
    def state_of(file):
        return pathlib.Path(f"/proc/{file.stem}/stat").read_text().rpartition(")")[2].split()[0]
    def compile_graph(graph, _):
        (here / f"{os.getpid()}.compiling").touch()
        while len(files := sorted(here.glob("*.compiling"))) < 2:
            time.sleep(0.01)
        def look():
            time.sleep(0.5)
            (here / "seen").write_text(state_of(files[1]))
        if files[0].stem == str(os.getpid()) and not (here / "seen").exists():
            benchmarker.benchmark_cpu(look, 0, 1)
        while not (here / "seen").exists():
            time.sleep(0.01)
        return graph.forward
    torch._dynamo.lookup_backend("eager")
    torch._dynamo.backends.registry._COMPILER_FNS["eager"] = compile_graph
    build = lambda: (torch.nn.Linear(8, 8), (torch.randn(4, 8),))
    """


def test_candidates_compile_side_by_side_and_stop_while_one_times_a_kernel(cli):
    compiled = {"compile": {"enabled": True, "backend": "eager"}}
    candidates = {"eager": {}, "a": compiled, "b": compiled | BF16}
    _, _, rows = cli.compare(cli.write("net.py", SIDE_BY_SIDE), candidates, jobs=2, timeout_s=120)
    assert [row["status"] for row in rows.values()] == ["ok"] * 3
    assert (cli.folder / "seen").read_text() == "T"


def test_a_run_says_what_it_will_need_before_it_measures(cli):
    model = cli.write("net.py", "import torch\nbuild = lambda: (torch.nn.Linear(8, 8), (torch.randn(4, 8),))")
    said = " ".join(cli("run", cli.study(model, {"eager": {}}), "--out", "result").stderr.split())
    assert all(part in said for part in ("Expect about", "of memory", "of disk")), said


def test_a_compiled_decoder_gets_no_mask_that_eager_lacks(cli):
    """On a GPU a mask rules flash attention out."""
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    (cli.folder / "llama").mkdir()
    cli.write("llama/config.json", {"model_type": "llama", "architectures": ["LlamaForCausalLM"], **sizes})
    candidates = {"eager": {}, "compiled": {"compile": {"enabled": True, "backend": "aot_eager"}}}
    options = ["--random-weights", "--sequence-length", "8"]
    for row in cli.compare("./llama", candidates, options=options)[2].values():
        events = json.loads(gzip.decompress((cli.folder / "result" / row["trace"]).read_bytes()))["traceEvents"]
        calls = [one for one in events if one["name"] == "aten::_scaled_dot_product_flash_attention_for_cpu"]
        assert {tuple(one["args"]["Input Dims"][5]) for one in calls} == {()}

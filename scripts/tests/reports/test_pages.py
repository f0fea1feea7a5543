"""Opens the HTML of plans and sweeps in headless Chromium, and uses it as a reader would."""

import json
from pathlib import Path

from page_case import PageCase
from program import GRAPH, shardplan

GPT2 = ["testdata/models/gpt2_train.hlo.gz", "--mesh", "2x4", "--profile", "testdata/profiles/slow-device.yaml"]


class Pages(PageCase):
    def test_a_folder_unfolds_and_folds(self):
        page = self.open(*GPT2)
        before = page.texts(".row .name")
        page.click(".folder", "▸ arguments")
        page.click(".folder", "▸ batch")
        self.assertIn("batch['input_ids']", page.texts(".value .name"))
        page.click(".folder", "▾ arguments")
        self.assertEqual(page.texts(".row .name"), before)

    def test_search_finds_a_value_and_its_neighbours(self):
        page = self.open(*GPT2)
        page.type("#search", "PARAMS[ c_fc kernel")
        found = [f"params['transformer']['h']['{layer}']['mlp']['c_fc']['kernel']" for layer in "01"]
        self.assertEqual(page.texts(".row .name"), found)
        page.click(".row")
        user = page.texts("#detail .link")[0]
        page.click("#detail .link")
        page.click("#detail .link", "Show it in the whole graph")
        self.assertEqual(page.texts(".row.chosen .name"), [user])
        page.type("#search", "no such thing")
        self.assertEqual(page.texts(".row, #status"), ["0 values found"])

    def test_reshards_are_on_edges_and_tiles_on_devices(self):
        page = self.open("apply", GRAPH, "testdata/formats/plan.json")
        self.assertEqual(len(page.texts("#arcs .moves")), 1)
        self.assertIn("w → h\nall-gather on x (32 MiB", page.texts("#arcs .moves")[0])
        page.click("#communicating")
        self.assertEqual(page.texts(".row .name"), ["w", "s"])
        page = self.open(GRAPH, "--mesh", "2x4", "--pin", "x=[y*x,-]")
        page.click(".value", "x")
        self.assertEqual(page.texts(".pictures > :last-child .tile"), list("02461357"))

    def test_names_stay_text(self):
        name = "</script><b><!--<script>\"'&amp;"
        graph = Path(GRAPH).read_text().replace('"h"', json.dumps(name)).replace('"step"', json.dumps(name))
        page = self.open("-", "--mesh", "2x4", text=graph)
        page.type("#search", "</script><b>")
        page.click(".row")
        self.assertEqual(page.texts("h1, .row .name, #detail h2"), [name] * 3)
        self.assertEqual(page.texts("b"), [])
        page = self.open("sweep", "-", "--devices", "2", text=graph)
        self.assertEqual(page.texts("h1, b"), [name])

    def test_a_long_graph_is_shown_a_little_at_a_time(self):
        chain = "".join(f"v{i + 1} = tanh(v{i})\n" for i in range(200_000))
        page = self.open("-", "--mesh", "2", text=f"HloModule m\nENTRY e {{ v0 = f32[8] parameter(0)\n{chain}}}")
        self.assertLess(len(page.texts(".row")), 300)
        page.type("#search", "v199999")
        self.assertEqual(page.texts(".row .name"), ["v199999"])

    def test_every_model_opens(self):
        cases = [[path, "--mesh", "2x4"] for path in sorted(Path("testdata/models").glob("*.mlir.gz"))]
        cases += [[GRAPH, "--mesh", mesh] for mesh in ["1", "2x2x2x2", "128x128"]]
        cases += [["testdata/models/mlp_infer.hlo.gz", "--profile", "wormhole"]]
        for case in cases:
            with self.subTest(case=case):
                page = self.open(*case, "--solver", "greedy")
                page.click(".row")
                self.assertTrue(page.texts("#detail h2"))
                self.assertNotRegex(" ".join(page.texts("section")), "undefined|NaN")
                self.tearDown()

    def test_a_sweep_plots_each_plan_and_marks_the_best(self):
        arguments = ["sweep", GRAPH, "--devices", "8", "--memory-budget", "1MiB,150MiB,none"]
        points = json.loads(shardplan(*arguments, "--emit", "json"))["points"]
        best = next("x".join(str(axis["size"]) for axis in point["mesh"]) for point in points if point["best"])
        page = self.open(*arguments)
        self.assertEqual(len(page.texts("#plot g")), sum("cost" in point for point in points))
        self.assertRegex(page.texts("#plot .best")[0], f"^best: {best},")
        self.assertEqual(page.texts("tr.best td")[0], best)

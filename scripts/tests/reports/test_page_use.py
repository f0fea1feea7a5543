"""Reads the pages by mouse, by keyboard alone, and on a narrow screen."""

import json
import re

from page_case import PageCase
from program import GRAPH, shardplan

SLOW = ["--mesh", "2x4", "--profile", "testdata/profiles/slow-device.yaml"]
SCAN = ["testdata/models/scan_remat_train.mlir.gz", *SLOW]
GPT2 = ["testdata/models/gpt2_train.mlir.gz", *SLOW]
UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}

# What lies outside the window or its own box, and the text that is drawn smaller than it is set.
CUT = """[...document.querySelectorAll("h1, h2, p, td, .row span, .link, svg text, .legend span")].filter((e) => {
  const box = e.getBoundingClientRect();
  const isClipped = e instanceof HTMLElement && e.clientWidth && e.scrollWidth > e.clientWidth + 1;
  const isTiny = e instanceof SVGElement && Math.hypot(e.getScreenCTM().a, e.getScreenCTM().b) < 0.99;
  return e.textContent && (box.left < 0 || box.right > document.documentElement.clientWidth || isClipped || isTiny);
}).map((e) => e.textContent)"""


def seconds(text):
    number, unit = text.split()
    return float(number) * UNITS[unit]


class PlanPage(PageCase):
    def search_text(self):
        return self.browser.evaluate("document.getElementById('search').value")

    def test_the_peak_is_marked_and_its_buffers_listed(self):
        peak = json.loads(shardplan(*SCAN, "--emit", "liveness"))["peak"]
        page = self.open(*SCAN)
        size = re.search(r"Peak memory (.*?) per", page.texts("#memory-title")[0])[1]
        self.assertEqual(page.texts("#memory text.peak"), [f"peak {size}"])
        self.assertIn(peak["live"][0]["shape"], page.texts("#live td"))
        page.click("#peak-op a")
        self.assertIn(f"named {peak['at'].split('@')[0]},", page.texts("#detail .note")[0])

    def test_stablehlo_ops_are_found_by_their_module(self):
        page = self.open(*GPT2)
        page.type("#search", "forward 1/mlp dot_general")
        names = [f"forward/transformer/h/1/mlp/{module}/dot_general" for module in ["c_fc", "c_proj"]]
        self.assertEqual(page.texts(".row .name"), names)

    def test_a_loop_counts_under_its_pass(self):
        for graph in [SCAN[0], SCAN[0].replace("mlir", "hlo")]:
            page = self.open(graph, *SLOW)
            top = """.row[style$=":0"]"""
            times = dict(zip((name[2:] for name in page.texts(f"{top} .name")), page.texts(f"{top} .time")))
            step = json.loads(shardplan(graph, *SLOW))["cost"]["total_seconds"]
            forward, backward = seconds(times["forward"]), seconds(times["backward"])
            self.assertGreater(forward + backward, 0.9 * step)
            self.assertTrue(2 < backward / forward < 4, times)  # two products for each, and the recomputed one

    def test_rows_of_tables_are_links_and_their_names_can_be_searched(self):
        page = self.open(*GPT2)
        for table in ["parameters", "collectives", "live"]:
            for row, name in enumerate(page.texts(f"#{table} a")[:8], 1):
                with self.subTest(name=name):
                    page.click(f"#{table} tbody tr:nth-child({row}) td")
                    linked = page.texts(".row .name")
                    self.assertIn("in that row", page.texts("#status")[0])
                    page.type("#search", name)
                    found = page.texts(".row .name")
                    self.assertTrue(set(linked) & set(found), (linked, found))

    def test_what_communicates_is_sorted_by_time(self):
        page = self.open(*GPT2)
        page.tab_to("#communicating")
        page.press(" ")
        times = [seconds(text) for text in page.texts(".row .time")]
        self.assertGreater(len(set(times)), 2)
        self.assertEqual(times, sorted(times, reverse=True))

    def test_tiles_and_devices_need_no_mouse(self):
        page = self.open(GRAPH, "--mesh", "2x4", "--pin", "x=[y,-]")
        page.type("#search", "x parameter")
        page.tab_to(".row")
        page.press("Enter")
        rows, columns = map(int, re.search(r"\[(\d+),(\d+)\]", page.texts("#detail .code")[0]).groups())
        second = f"[{rows // 4}:{rows // 2}, 0:{columns}]"
        self.assertEqual(page.texts(".tiles tbody tr:nth-child(2) td"), ["1", second, "1, 5"])
        page.tab_to(".pictures svg")
        page.press("ArrowDown")
        self.assertEqual(page.texts("#detail .caption"), [f"tile 1 is {second}, on devices 1, 5"])
        page.press("Tab", "ArrowDown", "ArrowRight")
        self.assertEqual(page.texts("#detail .caption"), [f"device 5 holds tile 1, {second}"])

    def test_the_chart_leads_to_an_op_and_back(self):
        page = self.open(*SCAN)
        page.tab_to("#memory svg")
        at_peak = page.texts("#memory .caption")[0]
        self.assertEqual(at_peak.split(" at ")[1], page.texts("#peak-op a")[0])
        page.press("Home", "Enter")
        self.assertTrue(page.has_focus("#detail h2"))
        self.assertIn(page.texts("#detail h2")[0], page.texts("#memory .caption")[0])
        page.back()
        self.assertTrue(page.has_focus("#memory svg"))
        page.click("#memory svg")
        self.assertIn(page.texts("#detail h2")[0], page.texts("#memory .caption")[0])

    def test_a_link_keeps_the_focus_the_search_and_back(self):
        page = self.open(*GPT2)
        page.tab_to("#search")
        page.call("Input.insertText", text="c_fc dot_general")
        page.tab_to(".row")
        page.press("ArrowDown", "Enter")
        first, found = page.texts("#detail .note"), page.texts(".row .name")
        page.tab_to("#detail .link")
        followed = page.evaluate("document.activeElement.textContent")
        page.press("Enter")
        self.assertEqual(page.texts("#detail h2"), [followed])
        self.assertTrue(page.has_focus("#detail h2"))
        self.assertEqual((self.search_text(), page.texts(".row .name")), ("c_fc dot_general", found))
        page.back()
        self.assertEqual(page.texts("#detail .note"), first)
        self.assertEqual(page.evaluate("document.activeElement.textContent"), followed)

    def test_the_arrow_keys_fold_the_tree(self):
        page = self.open(*GPT2)
        before = page.texts(".row .name")
        page.tab_to(".row")
        page.press("ArrowRight", "ArrowRight")
        self.assertGreater(len(page.texts(".row")), len(before))
        page.press("ArrowLeft", "ArrowLeft")
        self.assertEqual(page.texts(".row .name"), before)

    def test_the_queues_add_up_to_the_step(self):
        for overlap in ["none", "all"]:
            arguments = [*SCAN, "--zero", "3", "--overlap", overlap]
            cost = json.loads(shardplan(*arguments))["cost"]
            page = self.open(*arguments)
            compute, hidden, exposed = page.evaluate("['compute', 'hidden', 'exposed'].map(overSlices)")
            self.assertAlmostEqual((compute + exposed) / cost["total_seconds"], 1, 4)
            self.assertAlmostEqual((hidden + exposed) / cost["communication_seconds"], 1, 4)
            self.assertEqual("hidden" in page.texts("#queues")[0], overlap == "all")
            self.assertEqual("exposed" in page.texts("#collectives th"), overlap == "all")
        page.tab_to("#timeline svg")
        page.press("ArrowDown", "Enter")
        self.assertIn(page.texts("#detail h2")[0], page.texts("#timeline .caption")[0])

    def test_nothing_is_cut_on_a_narrow_screen(self):
        page = self.open(*SCAN)
        for width in [1100, 640, 390]:
            page.resize(width)
            self.assertEqual(page.evaluate(CUT), [], width)
            page.click("#collectives tbody tr")
            self.assertEqual(page.evaluate(CUT), [], width)
            page.back()


class SweepPage(PageCase):
    def open_sweep(self, memory):
        """Without --profile or --memory-budget the budget is soft, and a mesh that misses it still has a plan."""
        size = f"f32[{memory // 4}]"
        program = f"""HloModule m\nENTRY e {{ a = {size} parameter(0)
            b = f32[8] parameter(1)
            c = f32[8] custom-call(b), custom_call_target="mystery"
            ROOT t = ({size}, f32[8]) tuple(a, c) }}"""
        return self.open("sweep", "-", "--devices", "8", text=program)

    def test_a_plan_that_does_not_fit_has_no_time(self):
        page = self.open_sweep(1 << 40)
        self.assertEqual((len(page.texts("#plot .misfit")), page.texts("#plot .fits, .best")), (3, []))
        self.assertEqual(page.texts("td[data-title='step time']"), ["-"] * 3)
        self.assertIn("No plan fits", page.texts("#best")[0])
        self.assertRegex(page.texts("#machine")[0], "a100")
        self.assertEqual(len(page.texts("#plot .budget")), 1)
        self.assertIn("mystery", page.texts("#warnings li")[0])

    def test_points_are_read_by_mouse_and_keyboard_at_any_width(self):
        page = self.open("sweep", GRAPH, "--devices", "8", "--memory-budget", "150MiB,none")
        page.tab_to("#plot svg")
        page.press("End")
        self.assertRegex(page.texts("#plot .caption")[0], "^mesh 4x2, budget none: ")
        self.assertEqual(page.texts("tr.pointed td")[:2], ["4x2", "none"])
        for width in [640, 390]:
            page.resize(width)
            self.assertEqual(page.evaluate(CUT), [], width)
            page.click("#plot .fits circle")
            self.assertRegex(page.texts("#plot .caption")[0], "^mesh 8, budget 150 MiB: ")

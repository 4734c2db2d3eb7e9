from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other():
    """grimp reads the source, so it also sees imports in functions and under TYPE_CHECKING."""
    graph = grimp.build_graph("rarescore", "rarescore_baseline", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # a circle of any length raises
    assert order.index("rarescore.scoring.engine") < order.index("rarescore.tasks.detection.task")

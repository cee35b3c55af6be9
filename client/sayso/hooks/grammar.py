"""The bash parser. Only its compiled part is loaded, since the rest is slow to import."""

from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

from tree_sitter import Language, Parser

_package = find_spec("tree_sitter_bash")
_spec = _package and PathFinder.find_spec(
    "tree_sitter_bash._binding", _package.submodule_search_locations
)
if not (_spec and _spec.loader):
    raise ModuleNotFoundError("tree-sitter-bash is not installed")
_spec.loader.exec_module(_binding := module_from_spec(_spec))

PARSER = Parser(Language(_binding.language()))

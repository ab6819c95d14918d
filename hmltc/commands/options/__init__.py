"""Each command's options, stated once as a dataclass.

A field gives an option's name, type and default, and its `Option` gives the help and range. From these come the
Python function's signature and checks (`command`), the flags (`cli.options`) and the flow's sections (`config`).
`--help` imports this package, so nothing heavy may be imported at the top of its modules.
"""

# SPDX-License-Identifier: GPL-2.0
#
# Turns each function of unexported/table.rs into a TRAMPOLINE(name) line for helpers.c.

match($0, /#\[cfg\(CONFIG_[A-Z0-9_]+/) {
	option = substr($0, RSTART + 6, RLENGTH - 6)
	next
}

$1 == "fn" {
	sub(/\(.*/, "", $2)
	if (option)
		printf "#ifdef %s\nTRAMPOLINE(%s);\n#endif\n", option, $2
	else
		printf "TRAMPOLINE(%s);\n", $2
}

{ option = "" }

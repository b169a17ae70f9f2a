/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The layout of a shared object for the kernel; shared.mk uses it.
 *
 * The kernel protects and frees each part of a module on its own, so a free page follows each.
 * A section that is not named here keeps its name, and follows .text, .rodata or .data.
 */

/* rsloader adds tables of symbols to two parts. They are less than twice what nm prints. */
HIDDEN(__symbols_room = 2 * __symbols_size + 0x1000);
/* On arm64 it adds a trampoline for ftrace to both parts of code. */
HIDDEN(__trampoline_room = 16);

SECTIONS {
	/DISCARD/ : { *(.discard .discard.* .no_trim_symbol .note.gnu.property .note.GNU-stack) }

	/* What is read from the file, and not loaded. */
	. = SIZEOF_HEADERS;
	.hash			: { *(.hash) }
	.gnu.hash		: { *(.gnu.hash) }
	.dynsym			: { *(.dynsym) }
	.dynstr			: { *(.dynstr) }
	.rela.dyn		: { *(.rela.dyn) }
	.rela.plt		: { *(.rela.plt) }
	.modinfo		: { *(.modinfo) }

	. = ALIGN(0x1000) + 0x1000;
	.init.text		: { INPUT_SECTION_FLAGS(SHF_EXECINSTR) *(.init*) }

	. = ALIGN(. + __trampoline_room, 0x1000) + 0x1000;
	.text			: { *(.text .text.[0-9a-zA-Z_]*) }
	.plt			: { *(.plt) }
	.plt.got		: { *(.plt.got) }
	.plt.sec		: { *(.plt.sec) }

	. = ALIGN(. + __trampoline_room, 0x1000) + 0x1000;
	.init.rodata		: { INPUT_SECTION_FLAGS(!SHF_WRITE) *(.init.*) }

	. = ALIGN(0x1000) + 0x1000;
	.note.gnu.build-id	: { *(.note.gnu.build-id) }
	.rodata			: { *(.rodata .rodata.[0-9a-zA-Z_]* .rodata..L*) }
	.altinstructions	: ALIGN(8) { *(.altinstructions) }
	__ex_table		: ALIGN(4) { *(__ex_table) }

	. = DATA_SEGMENT_ALIGN(0x1000, 0x1000);
	.data.rel.ro		: { *(.data.rel.ro .data.rel.ro.*) }
	__param			: { *(__param) }
	__mcount_loc		: ALIGN(8) { *(__mcount_loc) }
	__patchable_function_entries : { *(__patchable_function_entries) }
	.dynamic		: { *(.dynamic) }
	.got			: { *(.got.plt .got) }
	. = DATA_SEGMENT_RELRO_END(0, .);

	. = ALIGN(0x1000) + ALIGN(__symbols_room + SIZEOF(.export_symbol), 0x1000) + 0x1000;
	.data..ro_after_init	: { *(.data..ro_after_init) }
	__jump_table		: ALIGN(8) { *(__jump_table) }
	.static_call_sites	: { *(.static_call_sites) }

	. = ALIGN(0x1000) + 0x1000;
	.ctors			: ALIGN(8) { *(SORT(.ctors.*)) *(.ctors) }
	.init_array		: ALIGN(8) { *(SORT(.init_array.*)) *(.init_array) }
	.init.data		: { *(.init.*) }

	. = ALIGN(0x1000) + ALIGN(__symbols_room, 0x1000) + 0x1000;
	.data			: { *(.data .data.[0-9a-zA-Z_]* .data..L*) }
	__bug_table		: ALIGN(8) { *(__bug_table) }
	.bss			: { *(.bss .bss.[0-9a-zA-Z_]* .bss..L*) }
	. = DATA_SEGMENT_END(.);

	.export_symbol 0	: { *(.export_symbol) }
	/* Says that the sections above have kept their names. */
	.rsloader.layout 0 (INFO) : { BYTE(1) }
}

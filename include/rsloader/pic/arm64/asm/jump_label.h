/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A linker for arm64 cannot leave the distance to an import to the loader. So the table holds the
 * key's address, and the loader makes the distance of that.
 */
#ifndef _RSLOADER_PIC_JUMP_LABEL_H
#define _RSLOADER_PIC_JUMP_LABEL_H

#define arch_static_branch arch_static_branch_relative
#define arch_static_branch_jump arch_static_branch_jump_relative
#include_next <asm/jump_label.h>
#undef arch_static_branch
#undef arch_static_branch_jump

#define RSLOADER_STATIC_BRANCH(instruction, key, branch, label)		\
	asm goto("1:	" instruction "\n"				\
		 "	.pushsection __jump_table, \"aw\"\n"		\
		 "	.balign	8\n"					\
		 "	.long	1b - ., %l2 - .\n"			\
		 "	.quad	%0 + %1\n"				\
		 "	.popsection"					\
		 : : "S"(key), "i"(branch) : : label)

static __always_inline bool arch_static_branch(struct static_key *const key, const bool branch)
{
	RSLOADER_STATIC_BRANCH("nop", key, branch, taken);
	return false;
taken:
	return true;
}

static __always_inline bool arch_static_branch_jump(struct static_key *const key, const bool branch)
{
	RSLOADER_STATIC_BRANCH("b %l2", key, branch, taken);
	return false;
taken:
	return true;
}

#endif /* _RSLOADER_PIC_JUMP_LABEL_H */

/* SPDX-License-Identifier: GPL-2.0 */
/*
 * In position-independent code the address of a static key is no constant, as the kernel's
 * constraint demands. Only its name is needed, for the table, which the loader relocates.
 */
#ifndef _RSLOADER_PIC_JUMP_LABEL_H
#define _RSLOADER_PIC_JUMP_LABEL_H

#define arch_static_branch arch_static_branch_absolute
#define arch_static_branch_jump arch_static_branch_jump_absolute
#include_next <asm/jump_label.h>
#undef arch_static_branch
#undef arch_static_branch_jump

static __always_inline bool arch_static_branch(struct static_key *const key, const bool branch)
{
	asm goto(ARCH_STATIC_BRANCH_ASM("%p0 + %c1", "%l[taken]")
		 : : "Ws"(key), "i"(branch) : : taken);
	return false;
taken:
	return true;
}

static __always_inline bool arch_static_branch_jump(struct static_key *const key, const bool branch)
{
	asm goto("1: jmp %l[taken]\n" JUMP_TABLE_ENTRY("%p0 + %c1", "%l[taken]")
		 : : "Ws"(key), "i"(branch) : : taken);
	return false;
taken:
	return true;
}

#endif /* _RSLOADER_PIC_JUMP_LABEL_H */

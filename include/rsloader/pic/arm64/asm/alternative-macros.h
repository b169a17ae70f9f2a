/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A linker for arm64 cannot leave the distance to an import to the loader. So an alternative names
 * a pointer to its callback, and the loader follows that.
 */
#ifndef _RSLOADER_PIC_ALTERNATIVE_MACROS_H
#define _RSLOADER_PIC_ALTERNATIVE_MACROS_H

asm("	.pushsection .data.rel.ro, \"aw\"\n"
    "	.balign	8\n"
    "alt_cb_patch_nops_pointer:\n"
    "	.quad	alt_cb_patch_nops\n"
    "	.popsection");
#define alt_cb_patch_nops alt_cb_patch_nops_pointer

#include_next <asm/alternative-macros.h>

#endif /* _RSLOADER_PIC_ALTERNATIVE_MACROS_H */

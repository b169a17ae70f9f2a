/* SPDX-License-Identifier: GPL-2.0 */
/* The patched test of a CPU's feature has the kernel's address in its code, so test the bit. */
#include_next <asm/cpufeature.h>

#undef _static_cpu_has
#define _static_cpu_has(bit) boot_cpu_has(bit)

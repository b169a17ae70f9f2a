/* SPDX-License-Identifier: GPL-2.0 */
/* The read that a compiler may cache has the variable's address in its code, so read it anew. */
#include_next <asm/percpu.h>

#undef this_cpu_read_stable
#define this_cpu_read_stable(variable) this_cpu_read(variable)

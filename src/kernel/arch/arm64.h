/* SPDX-License-Identifier: GPL-2.0 */
/* The part of helpers.c for arm64. */

#include <asm/cpufeature.h>
#include <asm/sysreg.h>

#ifdef __BINDGEN__
const size_t RSLOADER_CPU_CAPABILITIES = ARM64_NCAPS;
#endif

/* Here a static call has a key and no trampoline, so this is one that jumps through the key. */
#define TRAMPOLINE(name)								\
	struct static_call_key __SCK__rsloader_##name __ro_after_init;		\
	asm("	.pushsection .text, \"ax\"\n"					\
	    "	.balign	4\n"							\
	    "	.globl	__SCT__rsloader_" #name "\n"				\
	    "__SCT__rsloader_" #name ":\n"					\
	    "	adrp	x16, __SCK__rsloader_" #name "\n"			\
	    "	ldr	x16, [x16, :lo12:__SCK__rsloader_" #name "]\n"		\
	    "	br	x16\n"							\
	    "	.popsection")
static_assert(offsetof(struct static_call_key, func) == 0);

bool rsloader_has_adrp_erratum(void)
{
	return cpus_have_final_cap(ARM64_WORKAROUND_843419);
}

void *rsloader_zeroed_pages(unsigned int order)
{
	return (void *)__get_free_pages(GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN | __GFP_NORETRY, order);
}

/* Has the MMU translate the address as for a write. */
bool rsloader_is_writable(unsigned long address)
{
	guard(irqsave)();

	asm volatile("at s1e1w, %0" : : "r"(address));
	isb();
	return is_ttbr1_addr(address) && !(read_sysreg_par() & SYS_PAR_EL1_F);
}

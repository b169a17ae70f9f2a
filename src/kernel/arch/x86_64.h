/* SPDX-License-Identifier: GPL-2.0 */
/* The part of helpers.c for x86-64. */

#if defined(__BINDGEN__) && defined(FTRACE_MCOUNT_MAX_OFFSET)
const unsigned long RSLOADER_MCOUNT_MAX_OFFSET = FTRACE_MCOUNT_MAX_OFFSET;
#endif

#define TRAMPOLINE(name) DEFINE_STATIC_CALL_RET0(rsloader_##name, void(void))

bool rsloader_enforces_ibt(void)
{
	return IS_ENABLED(CONFIG_X86_KERNEL_IBT) && cpu_feature_enabled(X86_FEATURE_IBT);
}

bool rsloader_is_writable(unsigned long address)
{
	unsigned int level;
	pte_t *entry = address >= PAGE_OFFSET ? lookup_address(address, &level) : NULL;

	return entry && pte_present(*entry) && pte_write(*entry);
}

/* SPDX-License-Identifier: GPL-2.0 */
/* A module that needs as many of a loader's allocations as possible. Init checks its linking. */
#include <linux/module.h>
#include <linux/slab.h>

#include "provider.h"

static char *word = "none";
module_param(word, charp, 0444);

static DEFINE_PER_CPU(int, seed) = 5;
static void *memory __ro_after_init;

static int __init consumer_init(void)
{
	pr_debug("%s\n", word);
	this_cpu_inc(provider_calls);
	if (!static_branch_unlikely(&provider_ready) || static_call(provider_call)() != 7 ||
	    provider_with_a_name_that_is_longer_than_a_basic_version_entry() != 11 ||
	    provider_add(middle_double(this_cpu_read(seed)), 1) != 11)
		return -EDOM;

	memory = kmalloc(64, GFP_KERNEL);
	return memory ? 0 : -ENOMEM;
}
module_init(consumer_init);

static void __exit consumer_exit(void)
{
	kfree(memory);
}
module_exit(consumer_exit);

MODULE_IMPORT_NS("PROVIDER");
MODULE_VERSION("1.0");
MODULE_DESCRIPTION("Imports from two modules");
MODULE_LICENSE("GPL");

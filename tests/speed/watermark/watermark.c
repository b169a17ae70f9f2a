// SPDX-License-Identifier: GPL-2.0
/*
 * Measures the pages in use, and their peak, on a machine with one CPU.
 * A peak always ends with a page being freed, so that is when it looks.
 */
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/tracepoint.h>
#include <linux/vmstat.h>

static struct tracepoint *page_free;
static long base, peak;

static long pages_in_use(void)
{
	long pages = -raw_cpu_read(vm_event_states.event[PGFREE]);

	for (int zone = 0; zone < MAX_NR_ZONES; zone++)
		pages += raw_cpu_read(vm_event_states.event[PGALLOC_NORMAL - ZONE_NORMAL + zone]);
	return pages;
}

static void look(void *data, struct page *page, unsigned int order)
{
	peak = max(peak, pages_in_use());
}

static int restart(const char *value, const struct kernel_param *param)
{
	base = peak = pages_in_use();
	return 0;
}

static int show(char *buffer, const struct kernel_param *param)
{
	long now = pages_in_use();

	return sysfs_emit(buffer, "%ld %ld\n", max(peak, now) - base, now - base);
}

/* Writing starts a measurement; reading gives the peak and the present rise since then. */
static const struct kernel_param_ops pages_ops = { .set = restart, .get = show };
module_param_cb(pages, &pages_ops, NULL, 0600);

static void find(struct tracepoint *tracepoint, void *data)
{
	if (!strcmp(tracepoint->name, "mm_page_free"))
		page_free = tracepoint;
}

static int __init watermark_init(void)
{
	for_each_kernel_tracepoint(find, NULL);
	if (!page_free || num_online_cpus() != 1)
		return -ENODEV;
	return tracepoint_probe_register(page_free, look, NULL);
}
module_init(watermark_init);

MODULE_DESCRIPTION("Peak memory for rsloader's benchmark");
MODULE_LICENSE("GPL");

// SPDX-License-Identifier: GPL-2.0
#undef CONFIG_NF_CONNTRACK
#undef CONFIG_NF_CONNTRACK_MODULE

#include <linux/module.h>
#include <linux/skbuff.h>

static __used void *unused(void)
{
	return alloc_skb(1, GFP_KERNEL);
}

MODULE_DESCRIPTION("Has a smaller struct sk_buff");
MODULE_LICENSE("GPL");

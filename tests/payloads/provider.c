// SPDX-License-Identifier: GPL-2.0
/* An export under each rule. */
#include <linux/module.h>

#include <rsloader/stamp.h>

int provider_first = 1;
EXPORT_SYMBOL(provider_first);

int provider_second = 2;
EXPORT_SYMBOL(provider_second);

int provider_gpl = 3;
EXPORT_SYMBOL_GPL(provider_gpl);

int provider_spaced = 4;
EXPORT_SYMBOL_NS(provider_spaced, "PROVIDER");

int provider_spaced_too = 5;
EXPORT_SYMBOL_NS(provider_spaced_too, "PROVIDER");

int provider_private = 6;
EXPORT_SYMBOL_FOR_MODULES(provider_private, "friend,ally*");

int provider_hidden = 7;

MODULE_DESCRIPTION("Exports under each rule");
MODULE_LICENSE("GPL");

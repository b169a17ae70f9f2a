// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "provider.h"

int middle_double(int value)
{
	return provider_negate(provider_add(-value, -value)) * provider_unchanged() / 7;
}
EXPORT_SYMBOL_GPL(middle_double);

MODULE_IMPORT_NS("PROVIDER");
MODULE_DESCRIPTION("Imports from one module and exports to others");
MODULE_LICENSE("GPL");

// SPDX-License-Identifier: GPL-2.0
/*
 * Adds a certificate to a keyring, as the kernel does at boot with those built into it.
 * The key that signed Debian's modules is gone, so this is how a test gets a trusted signature.
 */
#include <keys/asymmetric-type.h>
#include <linux/kernel_read_file.h>
#include <linux/key.h>
#include <linux/module.h>
#include <linux/vmalloc.h>

static int keyring;
module_param(keyring, int, 0);
MODULE_PARM_DESC(keyring, "The keyring's number in /proc/keys");

static char *certificate;
module_param(certificate, charp, 0);
MODULE_PARM_DESC(certificate, "The path of an X.509 certificate in DER form");

static int __init trust_init(void)
{
	key_ref_t ring = lookup_user_key(keyring, 0, KEY_NEED_SEARCH);
	void *data = NULL;
	ssize_t result;

	if (IS_ERR(ring))
		return PTR_ERR(ring);
	result = kernel_read_file_from_path(certificate, 0, &data, INT_MAX, NULL,
					    READING_X509_CERTIFICATE);
	if (result >= 0) {
		result = x509_load_certificate_list(data, result, key_ref_to_ptr(ring));
		vfree(data);
	}
	key_ref_put(ring);
	return result;
}
module_init(trust_init);

static void __exit trust_exit(void)
{
}
module_exit(trust_exit);

MODULE_DESCRIPTION("Makes the guest trust a throwaway key");
MODULE_LICENSE("GPL");

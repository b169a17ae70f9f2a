# SPDX-License-Identifier: GPL-2.0
#
#   make deb           build the command and the DKMS package for Debian 13, into build/deb/
#   make command       build the command for this machine, with its own cargo
#   make install       install that, and the module's source for DKMS; takes PREFIX and DESTDIR
#   make uninstall     remove both
#   make test-package  install the packages into a copy of the Debian root, and use them in a guest

PREFIX ?= /usr/local
COMMAND ?= target/release/rsloader
PACKAGE_VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

prefix = $(DESTDIR)$(PREFIX)
# DKMS looks nowhere else.
dkms_source = $(DESTDIR)/usr/src/rsloader-$(PACKAGE_VERSION)
units := lib/systemd/system
completions := bash:bash-completion/completions/rsloader zsh:zsh/vendor-completions/_rsloader \
	       fish:fish/vendor_completions.d/rsloader.fish
module_sources = Kbuild $(shell find include src -type f ! -name 'generated_*' ! -name '.*' \
		 ! -name '*.o' ! -name '*.rmeta' ! -name Cargo.toml ! -path src/lib.rs)

.PHONY: deb command install install-command install-source uninstall test-package

deb: cli
	@scripts/ensure debhelper dh-dkms
	@rm -rf build/deb && mkdir -p build/deb/package && cp -r packaging/debian build/deb/package
	@sed "s/@VERSION@/$(PACKAGE_VERSION)/; s/@DATE@/$$(date -R)/" \
		packaging/debian/changelog.in >build/deb/package/debian/changelog
	@scripts/in-root env -C build/deb/package debian/rules binary >build/deb/log 2>&1 || \
		{ cat build/deb/log >&2; exit 1; }
	@ls build/deb/*.deb

command: target/release/rsloader

# A rule for the file, so that `sudo make install` after `make command` needs no cargo.
target/release/rsloader: Cargo.lock $(shell find cli src -name '*.rs' -o -name '*.toml')
	cargo build --release --locked --package rsloader --target-dir target
	@touch $@

install: install-command install-source
	@echo "next: dkms install rsloader/$(PACKAGE_VERSION) && modprobe rsloader"

install-command: $(COMMAND)
	install -D $(COMMAND) $(prefix)/bin/rsloader
	install -d $(prefix)/lib/rsloader/bin
	$(foreach name,$(KMOD_NAMES),ln -sf ../../../bin/rsloader $(prefix)/lib/rsloader/bin/$(name) &&) :
	install -Dm644 include/uapi/linux/rsloader.h $(prefix)/include/linux/rsloader.h
	find include/rsloader -type f -exec install -Dm644 {} $(prefix)/share/rsloader/{} \;
	install -Dm644 -t $(prefix)/$(units) packaging/systemd/*
	sed -i 's|@PREFIX@|$(PREFIX)|' $(prefix)/$(units)/rsloader-autoclean.service
	install -Dm644 -t $(prefix)/share/doc/rsloader docs/*.md
	umask 022 && $(COMMAND) generate man $(prefix)/share/man/man1
	umask 022 && for pair in $(completions); do \
		file=$(prefix)/share/$${pair#*:}; install -d "$${file%/*}" && \
		$(COMMAND) generate completions "$${pair%%:*}" >"$$file" || exit; done

install-source:
	rm -rf $(dkms_source)
	install -D -t $(dkms_source) packaging/build-module
	@for file in $(module_sources); do install -Dm644 $$file $(dkms_source)/$$file || exit; done
	umask 022 && sed 's/@VERSION@/$(PACKAGE_VERSION)/' packaging/dkms.conf >$(dkms_source)/dkms.conf

uninstall:
	rm -rf $(dkms_source) $(addprefix $(prefix)/,bin/rsloader lib/rsloader include/linux/rsloader.h \
		$(units)/rsloader-autoclean.* \
		share/rsloader share/doc/rsloader share/man/man1/rsloader.1 share/man/man1/rsloader-*.1 \
		$(foreach pair,$(completions),share/$(lastword $(subst :, ,$(pair)))))

test-package: deb samples
	@tests/package/run

# make install, uninstall, deb, static and image. docs/guide/install.md describes them.
PREFIX ?= /usr/local
UNITDIR ?= $(PREFIX)/lib/systemd/system

.PHONY: install uninstall deb static image native-help

# Licences

# Of libraries, the ordinary binary holds only these; it loads the others.
BUILT_IN_FILES = $(shell $(CC) -print-file-name=libiberty.a) $(SYSROOT)/usr/include/uthash.h \
	$(SYSROOT)/usr/include/bpf/bpf_helpers.h $(SYSROOT)/usr/include/pb.h $(LLHTTP_INCLUDE)/llhttp.h \
	$(PAGE_LICENCES)
LICENCES_SOURCE := userspace/cli/licences.c

$(BUILD)/gen/licences.txt: packaging/list-licences packaging/NOTICE $(PAGE_LICENCES)
	@mkdir -p $(@D)
	SYSROOT=$(SYSROOT) $< $(BUILT_IN_FILES) > $@

$(BUILD)/obj/$(LICENCES_SOURCE:.c=.o): $(BUILD)/gen/licences.txt
$(BUILD)/obj/$(LICENCES_SOURCE:.c=.o): PROJECT_FLAGS += -Wa,-I$(BUILD)/gen

# The manual page and the completion are made from the binary's own help.

ifneq ($(ARCH),$(NATIVE_ARCH))
$(BUILD)/gen/help.txt: native-help
	@mkdir -p $(@D)
	cp $(TOP_BUILD)/gen/help.txt $@

native-help:
	$(MAKE) $(call for_arch,$(NATIVE_ARCH)) $(TOP_BUILD)/gen/help.txt
else
$(BUILD)/gen/help.txt: $(BUILD)/loopscope
	{ $< --help && for command in $$($< --help | sed -n '/^Commands:/,/^$$/s/^  \([a-z-]*\) .*/\1/p'); \
	  do $< $$command --help || exit; done; } > $@
endif

$(BUILD)/gen/loopscope.1: packaging/help.awk packaging/manual.awk $(BUILD)/gen/help.txt
	awk -v version=$(VERSION) -f $< -f $(wordlist 2,3,$^) > $@

$(BUILD)/gen/loopscope.bash: packaging/help.awk packaging/completion.awk $(BUILD)/gen/help.txt \
		packaging/completion.bash
	{ awk -f $< -f $(wordlist 2,3,$^) && cat $(lastword $^); } > $@

# Installing

BINARY = $(DESTDIR)$(PREFIX)/bin/loopscope
MANUAL = $(DESTDIR)$(PREFIX)/share/man/man1/loopscope.1
COMPLETION = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/loopscope
UNIT = $(DESTDIR)$(UNITDIR)/loopscope-agent.service
DOCUMENTS = $(DESTDIR)$(PREFIX)/share/doc/loopscope
SHARED = $(DESTDIR)$(PREFIX)/share/loopscope
INSTALLED_GENERATED := $(addprefix $(BUILD)/gen/,loopscope.1 loopscope.bash licences.txt)

install: $(BUILD)/loopscope $(INSTALLED_GENERATED)
	install -D $(BUILD)/loopscope '$(BINARY)'
	install -D -m 644 $(BUILD)/gen/loopscope.1 '$(MANUAL)'
	install -D -m 644 $(BUILD)/gen/loopscope.bash '$(COMPLETION)'
	sed 's|@PREFIX@|$(PREFIX)|' packaging/loopscope-agent.service | \
		install -D -m 644 /dev/stdin '$(UNIT)'
	install -D -m 644 packaging/alerts.yml '$(SHARED)/alerts.yml'
	install -D -m 644 -t '$(DOCUMENTS)' README.md $(BUILD)/gen/licences.txt
	find docs sdk/README.md packaging/kubernetes -type f -exec install -D -m 644 {} '$(DOCUMENTS)/{}' \;

uninstall:
	rm -f '$(BINARY)' '$(MANUAL)' '$(COMPLETION)' '$(UNIT)'
	rm -rf '$(DOCUMENTS)' '$(SHARED)'

# The Debian package

DEB_TREE := $(TOP_BUILD)/deb-$(ARCH)
MAINTAINER = $(shell sed -n 's/^Maintainer: //p' packaging/debian/control)
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)

# A package or a binary to hand out must have its page.
need_page_libraries = $(if $(filter-out $(wildcard $(PAGE_LIBRARIES)),$(PAGE_LIBRARIES)), \
	$(error the npm packages for --html are missing; scripts/setup package gets them))

deb: $(BUILD)/loopscope $(INSTALLED_GENERATED)
	$(need_page_libraries)
	rm -rf $(DEB_TREE)
	$(MAKE) $(call for_arch,$(ARCH)) install DESTDIR=$(DEB_TREE)/root PREFIX=/usr UNITDIR=/lib/systemd/system
	cp -r packaging/debian $(DEB_TREE)/
	cp packaging/NOTICE $(DEB_TREE)/debian/copyright
	printf 'loopscope (%s) unstable; urgency=medium\n\n  * Version %s.\n\n -- %s  %s\n' \
		$(VERSION) $(VERSION) '$(MAINTAINER)' "$$(date -Ru -d @$(SOURCE_DATE_EPOCH))" \
		> $(DEB_TREE)/debian/changelog
	cd $(DEB_TREE) && MAKEFLAGS=s MAKELEVEL= DH_QUIET=1 DEB_BUILD_OPTIONS=noautodbgsym DEB_RULES_REQUIRES_ROOT=no \
		SYSROOT=$(SYSROOT) dpkg-architecture --host-arch $(ARCH) --force --command debian/rules binary

# The static binary

STATIC := $(TOP_BUILD)/static$(if $(SYSROOT),-$(ARCH))
# Debian has no archives of these two, so they are compiled from its source packages.
STATIC_FROM_SOURCE := $(STATIC)/cjson.o $(STATIC)/wslay.o
STATIC_LIBS = $(filter-out -lcjson -lwslay,$(LIBS)) -llzma
STATIC_FILES = $(foreach name,$(patsubst -l%,%,$(filter -l%,$(STATIC_LIBS))) c gcc, \
	$(shell $(CC) -print-file-name=lib$(name).a)) $(addprefix $(SYSROOT)/usr/include/,cjson/cJSON.h wslay/wslay.h)

# So static-ARCH/loopscope is there for either machine.
static: $(STATIC)/loopscope
	$(if $(SYSROOT),,ln -sfn static $(TOP_BUILD)/static-$(ARCH))

# Debian's patches mend flaws in cJSON. For wslay they concern its build and its manual.
$(STATIC)/cjson.o: LIBRARY_SOURCES = "$$(scripts/fetch source libcjson-dev)"/cJSON.c
$(STATIC)/wslay.o: LIBRARY_SOURCES = "$$(scripts/fetch upstream libwslay-dev)"/lib/*.c
$(STATIC_FROM_SOURCE): $(STATIC)/%.o:
	@mkdir -p $(@D)
	$(CC) $(HARDENING) $(CFLAGS) -DHAVE_ARPA_INET_H -r -o $@ $(LIBRARY_SOURCES)

$(STATIC)/licences.txt: packaging/list-licences packaging/NOTICE $(PAGE_LICENCES) Makefile
	@mkdir -p $(@D)
	SYSROOT=$(SYSROOT) $< --all-or-fail $(STATIC_FILES) $(BUILT_IN_FILES) > $@

$(STATIC)/licences.o: $(LICENCES_SOURCE) $(STATIC)/licences.txt
	$(CC) $(PROJECT_FLAGS) -Wa,-I$(STATIC) $(CFLAGS) -c -o $@ $<

# The linker warns of look-ups that would load libraries; static_lookups.c keeps them from that.
# Debian's libunwind.a rules out -static-pie.
$(STATIC)/loopscope: $(BUILD)/obj/$(MAIN:.c=.o) $(BUILD)/obj/packaging/static_lookups.o \
		$(STATIC)/licences.o $(ARCHIVE) $(STATIC_FROM_SOURCE)
	$(need_page_libraries)
	$(CC) $(CFLAGS) $(LDFLAGS) -static -Wl,-z,relro,-z,now,--strip-debug,--trace \
		-o $@ $^ $(STATIC_LIBS) > $@.inputs

# The container image: for both machines, with this one first, unless ARCH names one

IMAGE := $(TOP_BUILD)/loopscope-image.tar
IMAGE_ARCHS := $(if $(ASKED_ARCH),$(ARCH),$(ARCH) $(filter-out $(ARCH),$(ARCHS)))

image: static
	$(foreach arch,$(filter-out $(ARCH),$(IMAGE_ARCHS)),$(MAKE) $(call for_arch,$(arch)) static)
	SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) $(NODE) packaging/make-image.js $(IMAGE) $(VERSION) \
		$(foreach arch,$(IMAGE_ARCHS),$(arch)=$(TOP_BUILD)/static-$(arch)/loopscope)

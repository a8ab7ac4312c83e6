# make install, uninstall, deb and static. docs/guide/install.md describes them.
PREFIX ?= /usr/local
UNITDIR ?= $(PREFIX)/lib/systemd/system

.PHONY: install uninstall deb static

# Licences

# Of libraries, the ordinary binary holds only these; it loads the others.
BUILT_IN_FILES = $(shell $(CC) -print-file-name=libiberty.a) /usr/include/uthash.h \
	/usr/include/bpf/bpf_helpers.h $(LLHTTP_INCLUDE)/llhttp.h $(PAGE_LICENCES)
LICENCES_SOURCE := userspace/cli/licences.c

$(BUILD)/gen/licences.txt: packaging/list-licences packaging/NOTICE $(PAGE_LICENCES)
	@mkdir -p $(@D)
	$< $(BUILT_IN_FILES) > $@

$(BUILD)/obj/$(LICENCES_SOURCE:.c=.o): $(BUILD)/gen/licences.txt
$(BUILD)/obj/$(LICENCES_SOURCE:.c=.o): PROJECT_FLAGS += -Wa,-I$(BUILD)/gen

# The manual page and the completion are made from the binary's own help.

$(BUILD)/gen/help.txt: $(BUILD)/loopscope
	{ $< --help && for command in $$($< --help | sed -n '/^Commands:/,/^$$/s/^  \([a-z-]*\) .*/\1/p'); \
	  do $< $$command --help || exit; done; } > $@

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
INSTALLED_GENERATED := $(addprefix $(BUILD)/gen/,loopscope.1 loopscope.bash licences.txt)

install: $(BUILD)/loopscope $(INSTALLED_GENERATED)
	install -D $(BUILD)/loopscope '$(BINARY)'
	install -D -m 644 $(BUILD)/gen/loopscope.1 '$(MANUAL)'
	install -D -m 644 $(BUILD)/gen/loopscope.bash '$(COMPLETION)'
	sed 's|@PREFIX@|$(PREFIX)|' packaging/loopscope-agent.service | \
		install -D -m 644 /dev/stdin '$(UNIT)'
	install -D -m 644 -t '$(DOCUMENTS)' README.md $(BUILD)/gen/licences.txt
	find docs sdk/README.md -type f -exec install -D -m 644 {} '$(DOCUMENTS)/{}' \;

uninstall:
	rm -f '$(BINARY)' '$(MANUAL)' '$(COMPLETION)' '$(UNIT)'
	rm -rf '$(DOCUMENTS)'

# The Debian package

DEB_TREE := $(BUILD)/deb
MAINTAINER = $(shell sed -n 's/^Maintainer: //p' packaging/debian/control)
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)

# A package or a binary to hand out must have its page.
need_page_libraries = $(if $(filter-out $(wildcard $(PAGE_LIBRARIES)),$(PAGE_LIBRARIES)), \
	$(error the npm packages for --html are missing; scripts/setup package gets them))

deb: $(BUILD)/loopscope $(INSTALLED_GENERATED)
	$(need_page_libraries)
	rm -rf $(DEB_TREE)
	$(MAKE) install DESTDIR=$(DEB_TREE)/root PREFIX=/usr UNITDIR=/lib/systemd/system
	cp -r packaging/debian $(DEB_TREE)/
	cp packaging/NOTICE $(DEB_TREE)/debian/copyright
	printf 'loopscope (%s) unstable; urgency=medium\n\n  * Version %s.\n\n -- %s  %s\n' \
		$(VERSION) $(VERSION) '$(MAINTAINER)' "$$(date -Ru -d @$(SOURCE_DATE_EPOCH))" \
		> $(DEB_TREE)/debian/changelog
	cd $(DEB_TREE) && MAKEFLAGS=s MAKELEVEL= DH_QUIET=1 DEB_BUILD_OPTIONS=noautodbgsym DEB_RULES_REQUIRES_ROOT=no \
		debian/rules binary

# The static binary

STATIC := $(BUILD)/static
# Debian has no archives of these two, so they are compiled from its source packages.
STATIC_FROM_SOURCE := $(STATIC)/cjson.o $(STATIC)/wslay.o
STATIC_LIBS = $(filter-out -lcjson -lwslay,$(LIBS)) -llzma
STATIC_FILES = $(foreach name,$(patsubst -l%,%,$(filter -l%,$(STATIC_LIBS))) c gcc, \
	$(shell $(CC) -print-file-name=lib$(name).a)) /usr/include/cjson/cJSON.h /usr/include/wslay/wslay.h

static: $(STATIC)/loopscope

# Debian's patches mend flaws in cJSON. For wslay they concern its build and its manual.
$(STATIC)/cjson.o: LIBRARY_SOURCES = "$$(scripts/fetch source libcjson-dev)"/cJSON.c
$(STATIC)/wslay.o: LIBRARY_SOURCES = "$$(scripts/fetch upstream libwslay-dev)"/lib/*.c
$(STATIC_FROM_SOURCE): $(STATIC)/%.o:
	@mkdir -p $(@D)
	$(CC) $(HARDENING) $(CFLAGS) -DHAVE_ARPA_INET_H -r -o $@ $(LIBRARY_SOURCES)

$(STATIC)/licences.txt: packaging/list-licences packaging/NOTICE $(PAGE_LICENCES) Makefile
	@mkdir -p $(@D)
	$< --all-or-fail $(STATIC_FILES) $(BUILT_IN_FILES) > $@

$(STATIC)/licences.o: $(LICENCES_SOURCE) $(STATIC)/licences.txt
	$(CC) $(PROJECT_FLAGS) -Wa,-I$(STATIC) $(CFLAGS) -c -o $@ $<

# The linker warns of look-ups that would load libraries; static_lookups.c keeps them from that.
# Debian's libunwind.a rules out -static-pie.
$(STATIC)/loopscope: $(BUILD)/obj/$(MAIN:.c=.o) $(BUILD)/obj/packaging/static_lookups.o \
		$(STATIC)/licences.o $(ARCHIVE) $(STATIC_FROM_SOURCE)
	$(need_page_libraries)
	$(CC) $(CFLAGS) $(LDFLAGS) -static -Wl,-z,relro,-z,now,--strip-debug,--trace \
		-o $@ $^ $(STATIC_LIBS) > $@.inputs

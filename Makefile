VERSION := 0.1.0
BUILD ?= build

include packaging/machine.mk

CLANG ?= clang
BPFTOOL ?= $(firstword $(wildcard /usr/sbin/bpftool) bpftool)
NODE ?= node
CFLAGS ?= -O2 -g
# Adding 0 to the null pointer of an empty array is harmless, and would be reported.
SANITIZE ?= -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize=pointer-overflow \
	-fno-sanitize-recover=all -fno-omit-frame-pointer
JOBS ?= $(shell nproc)
# Debian 12 has llhttp only as C source, in node-llhttp.
LLHTTP_SOURCE ?= /usr/share/llhttp
LLHTTP_INCLUDE ?= /usr/share/include/llhttp

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wmissing-prototypes
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -DLOOPSCOPE_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen \
	-isystem $(LLHTTP_INCLUDE) $(C_FLAGS_$(ARCH))
HARDENING := -fstack-protector-strong -D_FORTIFY_SOURCE=2
BPF_FLAGS := -target bpf -mcpu=v2 -O2 -g -I. $(BPF_FLAGS_$(ARCH)) $(SYSROOT:%=--sysroot=%) \
	-idirafter $(SYSROOT)/usr/include/$(CPU)-linux-gnu
LIBS := -lbpf -lelf -lunwind-$(CPU) -lunwind -lcjson -liberty -lunistring -lnettle \
	-lcap -lwslay -levent_extra -levent_core -lncursesw -ltinfo -lzstd -lz -lm -pthread
# For --otlp. They come first, since libevent_openssl needs libevent_core.
LIBS := -levent_openssl -lssl -lcrypto -lprotobuf-nanopb $(LIBS)

MAIN := userspace/cli/main.c
SOURCES := $(filter-out $(MAIN) $(OTHER_MACHINES_SOURCES),$(sort $(shell find core cdp symbols userspace -name '*.c')))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
ARCHIVE := $(BUILD)/libloopscope.a
BPF_OBJECTS := $(patsubst bpf/%.c,$(BUILD)/gen/%.o,$(wildcard bpf/*.bpf.c))
SKELETON := $(BPF_OBJECTS:.bpf.o=.skel.h)

in_tests = $(shell find tests -name node_modules -prune -o -name '$(1)' -print)
C_FILES = $(sort $(shell find $(wildcard bpf cdp core packaging symbols userspace) -name '*.[ch]') $(call in_tests,*.[ch]))
SHELL_FILES = .ci/run $(wildcard scripts/*) packaging/list-licences packaging/completion.bash \
	$(call in_tests,*.sh)
NPM_BIN := node_modules/.bin

.PHONY: all clean
.PHONY: lint lint-format lint-bpf lint-c lint-js lint-types lint-shell
.DELETE_ON_ERROR:

all: $(BUILD)/loopscope

$(BUILD)/loopscope: $(BUILD)/obj/$(MAIN:.c=.o) $(ARCHIVE)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-z,relro,-z,now -o $@ $^ $(LIBS)

$(ARCHIVE): $(OBJECTS) $(addprefix $(BUILD)/obj/llhttp/,api.o http.o llhttp.o)
	rm -f $@
	$(AR) rcs $@ $^

$(filter $(BUILD)/obj/userspace/capture/%,$(OBJECTS)): | $(SKELETON)

# What core/file.h builds in.
$(BUILD)/obj/cdp/loader.o: $(wildcard cdp/scripts/*.js)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(HARDENING) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/obj/llhttp/%.o: $(LLHTTP_SOURCE)/%.c $(LLHTTP_INCLUDE)/llhttp.h
	@mkdir -p $(@D)
	$(CC) -I$(LLHTTP_INCLUDE) $(C_FLAGS_$(ARCH)) $(HARDENING) $(CFLAGS) -c -o $@ $<

$(BPF_OBJECTS): $(BUILD)/gen/%.o: bpf/%.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -Wall -Wextra -Werror -MD -MP -MT $@ -MF $@.d -c -o $@.full $<
	$(BPFTOOL) gen object $@ $@.full

# clang-tidy does not know that libbpf frees a skeleton.
$(SKELETON): %.skel.h: %.bpf.o
	{ echo '// NOLINTBEGIN' && $(BPFTOOL) gen skeleton $< name $(*F)_bpf && echo '// NOLINTEND'; } > $@

include userspace/pages.mk userspace/cli/top/top.mk packaging/packaging.mk tests/tests.mk

clean:
	rm -rf $(BUILD)

lint: lint-format lint-bpf lint-c lint-js lint-types lint-shell

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

# Headers are checked through the files that include them.
# One file of the other machine needs that machine's system headers.
FOREIGN_FILE = $(subst %,stopped_thread.c,$(OTHER_MACHINES_SOURCES))
FOREIGN_ARCH = $(filter-out $(ARCH),$(ARCHS))
TIDY_FILES = $(filter %.c,$(or $(ARGS),$(C_FILES)))
tidy = printf '%s\n' $(1) | xargs -r -P $(JOBS) -I {} clang-tidy --quiet {} -- -fno-caret-diagnostics $(2)

lint-bpf:
	@$(call tidy,$(filter bpf/%,$(TIDY_FILES)),$(BPF_FLAGS))

lint-c: $(SKELETON)
	@$(call tidy,$(filter-out bpf/% $(FOREIGN_FILE),$(TIDY_FILES)),$(PROJECT_FLAGS))
	@$(call tidy,$(filter $(FOREIGN_FILE),$(TIDY_FILES)),$(PROJECT_FLAGS) \
		--target=$(CPU_$(FOREIGN_ARCH))-linux-gnu --sysroot="$$(scripts/fetch sysroot $(FOREIGN_ARCH))")

lint-js:
	$(NPM_BIN)/eslint --max-warnings 0 .

lint-types:
	$(NPM_BIN)/tsc --project jsconfig.json

lint-shell:
	shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_FILES)

-include $(BPF_OBJECTS:=.d) $(patsubst %.c,$(BUILD)/obj/%.d,$(MAIN) $(SOURCES))

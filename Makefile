VERSION := 0.1.0
BUILD ?= build

CLANG ?= clang
BPFTOOL ?= $(firstword $(wildcard /usr/sbin/bpftool) bpftool)
NODE ?= node
CFLAGS ?= -O2 -g
# Adding 0 to the null pointer of an empty array is harmless, and would be reported.
SANITIZE ?= -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize=pointer-overflow \
	-fno-sanitize-recover=all -fno-omit-frame-pointer
JOBS ?= $(shell nproc)

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wmissing-prototypes
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -DLOOPSCOPE_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen
HARDENING := -fstack-protector-strong -D_FORTIFY_SOURCE=2
BPF_FLAGS := -target bpf -mcpu=v2 -O2 -g -I. -idirafter /usr/include/$(shell $(CC) -print-multiarch)
LIBS := -lbpf -lelf -lunwind-x86_64 -lunwind -lcjson -liberty -lunistring -lnettle \
	-lcap -lwslay -lhttp_parser -levent_extra -levent_core -lzstd -lz -lm -pthread

MAIN := userspace/cli/main.c
SOURCES := $(filter-out $(MAIN),$(sort $(shell find core cdp symbols userspace -name '*.c')))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
ARCHIVE := $(BUILD)/libloopscope.a
SKELETON := $(BUILD)/gen/loopscope.skel.h

WEB := userspace/report/html/web
PAGE_LIBRARIES := $(addprefix node_modules/,uplot/dist/uPlot.iife.min.js \
	d3-selection/dist/d3-selection.min.js d3-flame-graph/dist/d3-flamegraph.min.js)
PAGE_LICENCES := $(sort $(wildcard $(patsubst %,node_modules/%/LICENSE,uplot d3-* internmap)))
PAGE_MODULES := $(filter-out $(WEB)/loader.js,$(sort $(wildcard $(WEB)/*.js)))
SITE := userspace/server/web
define_modules = for file in $(1); do \
	echo "defineModule('./$${file\#\#*/}', (module, require) => {"; cat $$file; echo '});'; done

UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_SUPPORT := $(wildcard tests/unit/support/*.c)
UNIT_NAMES := $(or $(ARGS),$(UNIT_SOURCES:tests/unit/%_test.c=%))
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
UNIT_TIMEOUT_S := 120
BENCH_SOURCES := tests/bench/grow_recording.c tests/bench/long_run.c
BENCH_PROGRAMS := $(BENCH_SOURCES:tests/%.c=$(BUILD)/%)
E2E_TESTS := $(if $(filter %.js,$(ARGS)),,$(sort $(wildcard tests/e2e/*.test.js)))

C_FILES = $(sort $(shell find $(wildcard bpf cdp core packaging symbols userspace tests) -name '*.[ch]'))
SHELL_FILES = .ci/run $(wildcard scripts/*) packaging/list-licences packaging/completion.bash \
	$(shell find tests -name '*.sh')
NPM_BIN := node_modules/.bin

.PHONY: all clean test unit run-unit fuzzer fuzz e2e-sanitized e2e accuracy bench
.PHONY: lint lint-format lint-bpf lint-c lint-js lint-types lint-shell
.DELETE_ON_ERROR:

all: $(BUILD)/loopscope

$(BUILD)/loopscope: $(BUILD)/obj/$(MAIN:.c=.o) $(ARCHIVE)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-z,relro,-z,now -o $@ $^ $(LIBS)

$(ARCHIVE): $(OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(filter $(BUILD)/obj/userspace/capture/%,$(OBJECTS)): | $(SKELETON)

# What core/embed.h builds in.
$(filter $(BUILD)/obj/cdp/%,$(OBJECTS)): $(wildcard cdp/*.js cdp/*/*.js)
$(BUILD)/obj/userspace/capture/inspector/profiler.o: $(wildcard userspace/capture/inspector/*.js)
$(BUILD)/obj/userspace/report/html/html.o: $(WEB)/page.html $(BUILD)/gen/page.js $(BUILD)/gen/page.css
$(BUILD)/obj/userspace/server/site.o: $(wildcard $(SITE)/*) $(BUILD)/gen/site.js
$(BUILD)/obj/userspace/report/html/html.o $(BUILD)/obj/userspace/server/site.o: PROJECT_FLAGS += -Wa,-I$(BUILD)/gen

$(BUILD)/gen/site.js: $(sort $(wildcard $(SITE)/*.js))
	@mkdir -p $(@D)
	$(call define_modules,$^) > $@

ifeq ($(wildcard $(PAGE_LIBRARIES)),$(PAGE_LIBRARIES))
$(BUILD)/gen/page.js: $(PAGE_LICENCES) $(PAGE_LIBRARIES) $(WEB)/loader.js $(PAGE_MODULES)
	@mkdir -p $(@D)
	{ echo '/*!'; tail -n +1 $(PAGE_LICENCES); echo '*/'; \
	  for file in $(PAGE_LIBRARIES) $(WEB)/loader.js; do cat $$file; echo ';'; done; \
	  $(call define_modules,$(PAGE_MODULES)); } | tr -d '\r' > $@

$(BUILD)/gen/page.css: node_modules/uplot/dist/uPlot.min.css $(WEB)/page.css
	@mkdir -p $(@D)
	cat $^ | tr -d '\r' > $@
else
# Dated 1970, so that the libraries replace them once they are installed.
$(BUILD)/gen/page.js $(BUILD)/gen/page.css:
	@mkdir -p $(@D)
	@echo "$(@F): no npm packages, so --html will be refused; scripts/setup build gets them" >&2
	touch -d @1 $@
endif

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(HARDENING) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/gen/loopscope.bpf.o: bpf/loopscope.bpf.c $(wildcard bpf/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -Wall -Wextra -Werror -c -o $@.full $<
	$(BPFTOOL) gen object $@ $@.full

# clang-tidy does not know that libbpf frees a skeleton.
$(SKELETON): $(BUILD)/gen/loopscope.bpf.o
	{ echo '// NOLINTBEGIN' && $(BPFTOOL) gen skeleton $< name loopscope_bpf && echo '// NOLINTEND'; } > $@

include packaging/packaging.mk

clean:
	rm -rf $(BUILD)

# One after the other even under -j: the end-to-end tests measure time.
test:
	$(MAKE) unit ARGS=
	$(MAKE) unit ARGS=store_codec SANITIZE= # one of its tests needs gcc
	$(MAKE) fuzz ARGS=--short
	$(MAKE) e2e

# One build serves the unit tests and the fuzzers. Fortified calls would bypass its checks.
INSTRUMENTED := $(BUILD)/instrumented
instrumented = -j$(JOBS) BUILD=$(INSTRUMENTED) CC=$(CLANG) HARDENING= \
	CFLAGS='-O1 -gline-tables-only -Wno-error -Wno-missing-field-initializers $(SANITIZE)'

unit:
	$(MAKE) run-unit $(if $(SANITIZE),$(instrumented),-j$(JOBS))

fuzzer:
	$(MAKE) $(INSTRUMENTED)/fuzzer $(instrumented)

fuzz: fuzzer
	@tests/fuzz/run.sh $(INSTRUMENTED)/fuzzer $(ARGS)

e2e-sanitized:
	$(MAKE) all $(instrumented)
	tests/fuzz/sanitized.sh $(MAKE) e2e $(instrumented)

# One harness falsifies the target's memory, and one sets the clock.
$(BUILD)/fuzzer: $(FUZZ_SOURCES:%.c=$(BUILD)/obj/%.o) $(UNIT_SUPPORT:%.c=$(BUILD)/obj/%.o) $(ARCHIVE)
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -Wl,--wrap=process_vm_readv,--wrap=clock_now_ns \
		-o $@ $^ $(LIBS) -lcmocka

run-unit: $(UNIT_NAMES:%=$(BUILD)/unit/%_test)
	@failed=; \
	for program in $^; do timeout $(UNIT_TIMEOUT_S) $$program || failed="$$failed $$program"; done; \
	[ -z "$$failed" ] || { echo "Failed:$$failed" >&2; exit 1; }

$(UNIT_SOURCES:tests/%.c=$(BUILD)/%): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(UNIT_SUPPORT:%.c=$(BUILD)/obj/%.o) $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(BENCH_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(UNIT_SUPPORT:%.c=$(BUILD)/obj/%.o) $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

e2e accuracy bench: export LOOPSCOPE := $(abspath $(BUILD)/loopscope)

e2e: all
	$(NODE) --test --test-concurrency=1 --test-reporter=spec $(ARGS) $(E2E_TESTS)

accuracy: all
	$(NODE) tests/accuracy/run.js $(ARGS)

bench: all $(BENCH_PROGRAMS)
	@$(NODE) tests/bench/run.js $(ARGS)

lint: lint-format lint-bpf lint-c lint-js lint-types lint-shell

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

# Headers are checked through the files that include them.
TIDY_FILES = $(filter %.c,$(or $(ARGS),$(C_FILES)))
tidy = printf '%s\n' $(1) | xargs -r -P $(JOBS) -I {} clang-tidy --quiet {} -- -fno-caret-diagnostics $(2)

lint-bpf:
	@$(call tidy,$(filter bpf/%,$(TIDY_FILES)),$(BPF_FLAGS))

lint-c: $(SKELETON)
	@$(call tidy,$(filter-out bpf/%,$(TIDY_FILES)),$(PROJECT_FLAGS))

lint-js:
	$(NPM_BIN)/eslint --max-warnings 0 .

lint-types:
	$(NPM_BIN)/tsc --project jsconfig.json

lint-shell:
	shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_FILES)

-include $(patsubst %.c,$(BUILD)/obj/%.d,$(MAIN) $(SOURCES) $(UNIT_SOURCES) $(UNIT_SUPPORT) $(FUZZ_SOURCES) $(BENCH_SOURCES))

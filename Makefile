VERSION := 0.1.0
BUILD ?= build

CLANG ?= clang
BPFTOOL ?= $(firstword $(wildcard /usr/sbin/bpftool) bpftool)
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wmissing-prototypes
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -DLOOPSCOPE_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen
HARDENING := -fstack-protector-strong -D_FORTIFY_SOURCE=2
BPF_FLAGS := -target bpf -mcpu=v2 -O2 -g -I. -idirafter /usr/include/$(shell $(CC) -print-multiarch)
LIBS := -lbpf -lelf -lunwind-x86_64 -lunwind -lcjson -liberty -lunistring -lm -pthread

MAIN := userspace/cli/main.c
SOURCES := $(filter-out $(MAIN),$(wildcard core/*.c symbols/*.c symbols/*/*.c userspace/*/*.c userspace/*/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
ARCHIVE := $(BUILD)/libloopscope.a
SKELETON := $(BUILD)/gen/loopscope.skel.h

.PHONY: all clean
.DELETE_ON_ERROR:

all: $(BUILD)/loopscope

$(BUILD)/loopscope: $(BUILD)/obj/$(MAIN:.c=.o) $(ARCHIVE)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-z,relro,-z,now -o $@ $^ $(LIBS)

$(ARCHIVE): $(OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/obj/%.o: %.c | $(SKELETON)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(HARDENING) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/gen/loopscope.bpf.o: bpf/loopscope.bpf.c $(wildcard bpf/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -Wall -Wextra -Werror -c -o $@.full $<
	$(BPFTOOL) gen object $@ $@.full

$(SKELETON): $(BUILD)/gen/loopscope.bpf.o
	$(BPFTOOL) gen skeleton $< name loopscope_bpf > $@

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(BUILD)/obj/$(MAIN:.c=.d)

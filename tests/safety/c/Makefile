# The C code on its own, without Python. The top Makefile runs these from the checkout's root.

OUT := build/c
KERNELS := $(wildcard _ext/kernels/variants/*.c) tests/safety/c/check_kernels.c
THREADS := $(patsubst %,_ext/platform/%.c,pool cores gate) tests/safety/c/check_threads.c
CORES := _ext/platform/cores.c tests/safety/c/check_cores.c
HEADERS := $(wildcard _ext/kernels/*.h _ext/kernels/tiles/*.h _ext/platform/*.h)
FLAGS := -O2 -ffp-contract=fast -Wall -Werror -I_ext/kernels -I_ext/platform

CC_native := $(CC)
CC_clang := clang
CC_aarch64 := aarch64-linux-gnu-gcc
LINK_aarch64 := -static
RUN_aarch64 := qemu-aarch64

.PHONY: all threads native clang aarch64
all: threads clang aarch64

threads: $(OUT)/check_threads $(OUT)/check_cores
	$(OUT)/check_threads
	$(OUT)/check_cores

$(OUT)/check_threads: $(THREADS)
$(OUT)/check_cores: $(CORES)
$(OUT)/check_threads $(OUT)/check_cores: $(HEADERS)
	mkdir -p $(@D)
	$(CC) $(FLAGS) -g -fsanitize=thread -pthread $(filter %.c,$^) -lm -o $@

# The rules for one compiler.
define kernel_check
$(1): $(OUT)/$(1)/check_kernels $(THREADS:%.c=$(OUT)/$(1)/%.o)
	$(RUN_$(1)) $$<

$(OUT)/$(1)/check_kernels: $(KERNELS:%.c=$(OUT)/$(1)/%.o)
	$(CC_$(1)) $(LINK_$(1)) $$^ -lm -o $$@

$(OUT)/$(1)/%.o: %.c $(HEADERS)
	@mkdir -p $$(@D)
	$(CC_$(1)) $(FLAGS) -c $$< -o $$@
endef

$(foreach name,native clang aarch64,$(eval $(call kernel_check,$(name))))

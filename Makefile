BUILD ?= build
CFLAGS ?= -O2 -g
# Fused multiply-adds would make a plan depend on the processor.
PROJECT_CFLAGS = -std=c11 -D_XOPEN_SOURCE=700 -Iinclude -Wall -Wextra -ffp-contract=off -pthread
LIBS = -lglpk -ljansson -lyaml -lz -lm -pthread

SOURCES := $(sort $(filter-out src/test/% src/cli/main.c,$(wildcard src/*/*.c src/*/*/*.c)))
TEST_SOURCES := $(sort $(wildcard src/test/*.c src/test/*/*.c))
OBJECTS := $(SOURCES:src/%.c=$(BUILD)/obj/%.o)
TEST_OBJECTS := $(TEST_SOURCES:src/%.c=$(BUILD)/obj/%.o)

.PHONY: all test clean
all: $(BUILD)/shardplan

$(BUILD)/shardplan: $(BUILD)/obj/cli/main.o $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/tests: $(TEST_OBJECTS) $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) $$(pkg-config --libs check)

$(BUILD)/obj/%.o: src/%.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

test: $(BUILD)/tests
	$(BUILD)/tests

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(TEST_OBJECTS:.o=.d) $(BUILD)/obj/cli/main.d

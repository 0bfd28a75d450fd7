"""What goes through a spool. Each message is a tuple that starts with one of these, in marshal's format 2."""

# index, function, thread, stack, start, args, and for a launch the slots that were set just before it
CALL = 0
# index, status, end, and None or else the only memory objects whose new contents will follow
RETURN = 1
# (index, role, slot, memory, offset, size), start within that, position, length, queue, lands straight in the spool
PIECE = 2
# queue, how many of all its pieces are in the spool by now, and index, status, start, end for each finished command
DONE = 3
# block: no more pieces will be put there
RETIRE = 4
# position, length: chunks that a later HASHED names
CHUNKS = 5
# (index, role, slot, memory, offset, size), start within that, its chunks' hashes from there (none: they will follow)
HASHED = 6
# (index, role, slot, memory, offset, size), why its bytes will not come
LOST = 7
# one of the trace's lists, an item
RECORD = 8
# what the process knows of how it ended
END = 9
# in a replay: a change that keeps the meaning
ADAPTED = 10
# index, end, position, queue, lands straight in the spool: a repeat returned, with a piece for each of its buffers
# from that position on, or with none if it is 0
LAUNCHED = 11
# number, thread, stack, a launch's args up to the kernel's own, those, slots: what the repeats with this number share
REPEATS = 12
# number, index, start, the kernel's arguments: a CALL, in short
REPEAT = 13

HOST_QUEUE = 0  # pieces that are in the spool already

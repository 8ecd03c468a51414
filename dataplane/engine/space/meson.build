# A table, and the engines that keep their entries in it.
space_sources = files('heap.c', 'index.c', 'journal.c', 'link.c', 'survey.c', 'sweep.c', 'table.c',
                      '../atomics/key.c', '../atomics/list.c', '../atomics/operate.c', '../calls/calls.c',
                      '../locks/charter.c', '../locks/lease.c', '../locks/queue.c',
                      '../sequencer/sequence.c', '../sequencer/topic.c')

sim_deps = [manager_dep, history_dep, cc.find_library('m')]
sim_lib = static_library('sim', 'buffers.c', 'disk.c', 'failure.c', 'job.c', 'main.c', 'network.c', 'oracle.c', 'random.c', 'scale.c',
                         'secrecy.c', 'survival.c', 'switch.c', 'traffic.c', 'vandal.c', 'world.c',
                         'spaces/crowd.c', 'spaces/strand.c', 'spaces/user.c',
                         'combine/ledger.c', 'combine/scenarios.c', 'combine/shuffler.c',
                         dependencies: sim_deps)
sim = executable('trib-sim', link_whole: sim_lib, dependencies: sim_deps)

# Scenario, and seeds in an ordinary build. The sanitizers get a fifth of them.
sim_runs = [['weather', 300], ['crash', 500], ['pool', 100], ['death', 200], ['mismatch', 200], ['absence', 100],
            ['traffic', 400], ['stages', 2], ['vandal', 500], ['marathon', 1], ['large', 1], ['spaces', 300], ['havoc', 1000],
            ['combine', 250], ['mishap', 300]]
foreach run : sim_runs
    seeds = get_option('b_sanitize') == 'none' ? run[1] : (run[1] + 4) / 5
    test(run[0], sim, args: [run[0], '--seeds', seeds.to_string()], suite: 'sim', timeout: 600)
endforeach

foreach run : has_encryption ? [['weather', 25], ['crash', 40], ['death', 20], ['havoc', 100], ['combine', 30]] : []
    seeds = get_option('b_sanitize') == 'none' ? run[1] : run[1] / 5
    test(run[0] + '-encrypted', sim, args: [run[0], '--encrypted', '--seeds', seeds.to_string()], suite: 'sim',
         timeout: 600)
endforeach

# A leaf crashes with an offer outstanding, which the next epoch must not start from.
test('crash-with-a-stale-offer', sim, args: ['crash', '--seed', '8611'], suite: 'sim')

foreach name, more : {'keys': [], 'locks': [], 'topics': [], 'calls': files('../../programs/ratelimit.c')}
    test('spaces-' + name,
         executable('test-spaces-' + name, 'spaces/test_' + name + '.c', 'spaces/rig.c', more, link_with: sim_lib,
                    include_directories: trib_include, dependencies: [unit_dep, sim_deps]), suite: 'unit', timeout: 120)
endforeach

# The simulator must be able to fail. Name, scenario, file, and the edit that breaks it.
planted_faults = [
    ['no-duplicate-suppression', 'weather', 'proto/path_receive.c', 's/if (is_duplicate(path, sequence))/if (is_duplicate(path, path->received_end))/'],
    ['no-stale-packet-check', 'marathon', 'proto/path_receive.c', 's/STALE_PACKETS = 8192/STALE_PACKETS = 1 << 30/'],
    ['inputs-not-kept-in-place', 'crash', 'proto/collective/lane.c', 's/stage->in_place/false/'],
    ['early-chunk-forgotten', 'weather', 'proto/collective/lane.c', 's/return set_aside(lane, offset, piece);/return offset || set_aside(lane, offset, piece);/'],
    ['result-for-all-who-decline', 'traffic', 'proto/collective/plan.c', 's/stage->reducer && !receives/false/'],
    ['tile-keeps-own-rows', 'weather', 'dataplane/engine/aggregate/tile.c', 's/cursors.passed.from.++/(void)from/'],
    ['fold-in-order-of-arrival', 'weather', 'dataplane/engine/aggregate/fold.c', 's/!reducer->any_order/false/'],
    ['answer-before-commit', 'havoc', 'dataplane/engine/space/link.c', 's/PIPE_SLOTS] = link->gate;/PIPE_SLOTS] = 0;/'],
    ['failed-commit-not-undone', 'havoc', 'dataplane/engine/atomics/key.c', 's/if (!committed)$/if (false)/'],
    ['number-before-its-ceiling', 'havoc', 'dataplane/engine/sequencer/sequence.c', 's/target > sequence->safe/false/'],
    ['no-grace-after-crash', 'havoc', 'dataplane/engine/locks/charter.c', 's/if (locks->stored_lease_ms)$/if (false)/'],
    ['lease-too-short', 'havoc', 'dataplane/engine/locks/lease.c', 's/lease_ms . MILLISECOND/lease_ms * MICROSECOND * 500/'],
    ['overflowing-record-dropped', 'combine', 'dataplane/engine/combine/route.c', 's/held ? !pass_on(junction, .arrival->item)/held ? false/'],
    ['evicted-record-kept', 'combine', 'dataplane/engine/combine/table.c', 's/records->gap_end += size_of(records, held);//'],
    ['readers-pass-a-writer', 'spaces', 'dataplane/engine/locks/queue.c', 's/shared && ahead->shared/shared/'],
]
foreach fault : get_option('b_sanitize') == 'none' ? planted_faults : []
    source = custom_target(fault[0], input: meson.project_source_root() / fault[2], output: fault[0] + '.c',
                           command: [find_program('plant.sh'), '@INPUT@', fault[3]], capture: true)
    faulty = executable('sim-' + fault[0], source, link_whole: sim_lib, dependencies: sim_deps)
    test('catches-' + fault[0], find_program('catches.sh'), args: [faulty, fault[1], '--seeds', '100'],
         suite: 'sim', timeout: 600)
endforeach

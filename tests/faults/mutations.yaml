# Ways to break each promise of docs/security.md. In `file`, `old` becomes `new`, and `test` must fail.
- promise: 1
  break: Pages open without a sign-in
  file: console/settings.py
  old: '"django.contrib.auth.middleware.LoginRequiredMiddleware",'
  new: ''
  test: console/test_pages.py::test_every_page_needs_a_sign_in_and_opens_with_one
- promise: 1
  break: Another site's form can decide
  file: console/settings.py
  old: '"django.middleware.csrf.CsrfViewMiddleware",'
  new: ''
  test: console/test_pages.py::test_a_decision_needs_the_csrf_token
- promise: 1
  break: A token acts as its agent's owner
  file: console/middleware.py
  old: 'if not (name := request.COOKIES.get("zone")):'
  new: |-
    if "Authorization" in request.headers:
                from ledger.models import User
                request.user = User.objects.get(username="ana")
            if not (name := request.COOKIES.get("zone")):
  test: console/test_api.py::test_a_token_cannot_decide
- promise: 2
  break: What no rule matches is allowed
  file: client/sayso/rules.py
  old: matching.append(Terms(risk=risk))
  new: matching.append(Terms(risk=risk, effect="allow"))
  test: sayso/test_policy.py::test_what_no_rule_matches_is_asked_about
- promise: 2
  break: A wildcard allows a payment
  file: client/sayso/rules.py
  old: 'action.kind not in NEVER_ALLOWED and '
  new: ''
  test: sayso/test_policy.py::test_a_wildcard_cannot_allow_the_irreversible
- promise: 2
  break: Redemption ignores a rule that denies
  file: client/sayso/authority.py
  old: 'if terms.effect == "deny":'
  new: 'if False:'
  test: ledger/test_gates.py::test_unsigned_terms_cannot_put_what_policy_denies_to_a_person
- promise: 2
  break: An agent's owner counts as independent
  file: client/sayso/roster.py
  old: '{owner} if terms.independent else set()'
  new: set()
  test: ledger/test_gates.py::test_a_quorum_is_of_distinct_independent_people
- promise: 2
  break: A grant covers a high-risk gate
  file: client/sayso/grants.py
  old: and terms.risk != "high"
  new: ''
  test: ledger/test_grants.py::test_what_no_grant_covers_even_on_a_workers_word
- promise: 2
  break: A new policy leaves open gates as they were
  file: ledger/policy_changes.py
  old: return policy, assessments.reassess_open_gates()
  new: return policy, 0
  test: ledger/test_gate_machine.py
- promise: 3
  break: Any action can be redeemed
  file: ledger/gates.py
  old: 'if action.digest != story.digest:'
  new: 'if False:'
  test: ledger/test_gates.py::test_a_changed_action_cannot_be_redeemed
- promise: 3
  break: Any agent can use a gate
  file: ledger/gates.py
  old: 'if story.requester != actor:'
  new: 'if False:'
  test: ledger/test_gate_machine.py
- promise: 3
  break: A second redemption is told yes
  file: ledger/gates.py
  old: 'if key and story.redeemed and story.redeemed.key == _digest_of(key):'
  new: 'if story.redeemed:'
  test: faults/test_harness.py::test_nothing_is_lost_to_any_kind_of_fault
- promise: 3
  break: Redemption takes a gate's word for its expiry
  file: client/sayso/authority.py
  old: 'if self.now >= since + timedelta(seconds=terms.valid_for):'
  new: 'if False:'
  test: ledger/test_gates.py::test_unsigned_terms_cannot_stretch_an_approval
- promise: 4
  break: Redemption trusts a gate's state
  file: ledger/gates.py
  old: in_force.authority(story, action, moment.now).authorise()
  new: '[]'
  test: ledger/test_gates.py::test_unsigned_terms_that_allow_the_action_redeem_nothing
- promise: 4
  break: An agent's entries need no signature
  file: client/sayso/entries.py
  old: return type in SIGNED_TYPES or not ours
  new: return type in SIGNED_TYPES
  test: ledger/test_audit.py::test_a_worker_cannot_speak_for_an_agent
- promise: 4
  break: A checkpoint need not extend the last
  file: ledger/checkpoints.py
  old: Chain(keys, [before], tree, prev.hex())
  new: Chain(keys, [], tree, prev.hex())
  test: ledger/test_audit.py::test_no_checkpoint_is_signed_over_a_rewritten_tail
- promise: 4
  break: A worker's role can insert decisions
  file: ledger/roles.py
  old: getattr(model, "worker_may", "")
  new: web[table]
  test: ledger/test_guards.py::test_what_the_workers_role_cannot_do
  database: postgres
- promise: 5
  break: SQLite lets REPLACE through
  file: ledger/guards.py
  old: WHEN {collides} {refuse}
  new: WHEN 0 {refuse}
  test: ledger/test_guards.py::test_even_the_owner_cannot_change_the_record
- promise: 5
  break: PostgreSQL lets TRUNCATE through
  file: ledger/guards.py
  old: UPDATE OR TRUNCATE ON
  new: UPDATE ON
  test: ledger/test_guards.py::test_even_the_owner_cannot_change_the_record
  database: postgres
- promise: 5
  break: A missing trigger goes unnoticed
  file: ledger/guards.py
  old: if found.get(name) != sql
  new: if False
  test: ledger/test_guards.py::test_a_missing_guard_stops_the_server_until_migrate_puts_it_back
- promise: 6
  break: Characters that draw nothing stay hidden
  file: client/sayso/text.py
  old: \p{Default_Ignorable_Code_Point}
  new: ''
  test: console/test_pages.py::test_an_agents_text_stays_text_and_hides_nothing
- promise: 6
  break: A decision need not name what was shown
  file: ledger/decisions.py
  old: 'if digest != moment.story.digest:'
  new: 'if False:'
  test: ledger/test_gates.py::test_a_decision_is_bound_to_the_digest_that_was_shown
- promise: 6
  break: A push goes where its row says, and not its gate
  file: workers/pushes.py
  old: self._redeem(self._action(expected))
  new: self._redeem(record.action)
  test: workers/test_effects.py::test_an_approved_push_cannot_be_redirected
- promise: 7
  break: One failed check does not fail the attempt
  file: workers/attempts.py
  old: passed == {CHANGE, *contract.numbered()}
  new: CHANGE in passed
  test: workers/test_loop.py::test_a_failed_check_is_retried_with_its_diagnosis
- promise: 7
  break: An evaluator's silence is a pass
  file: workers/replies.py
  old: Ruling(number, False, said, seconds)
  new: Ruling(number, True, said, seconds)
  test: workers/test_loop.py::test_only_a_clear_pass_is_a_pass
- promise: 7
  break: The evaluator reads the maker's story
  file: workers/grading.py
  old: '"Output": attempt.result'
  new: '"Output": attempt.output'
  test: workers/test_loop.py::test_the_evaluator_gets_the_diff_and_output_but_not_the_makers_story
- promise: 7
  break: Checks run in the maker's workspace
  file: workers/checks.py
  old: bench.prepare(commit)
  new: (bench.box.root / "workspace").exists() or bench.prepare(commit)
  test: workers/test_loop.py::test_checks_see_only_the_commit
- promise: 7
  break: The write boundary is not held
  file: workers/changes.py
  old: 'if found := objections(repository, contract, base, commit):'
  new: 'if found := {}:'
  test: workers/test_loop.py::test_a_change_outside_the_boundary_fails_before_any_check
- promise: 8
  break: The sandbox shows Sayso's home
  file: workers/sandbox.py
  old: arguments += ["--ro-bind", str(self.root / "hosts"), "/etc/hosts"]
  new: arguments += ["--ro-bind", str(self.root / "hosts"), "/etc/hosts", "--ro-bind", *[str(self.root.parents[1])] * 2]
  test: workers/test_sandbox.py::test_the_database_keys_and_source_repository_cannot_be_read_or_written
- promise: 8
  break: The sandbox gets the worker's environment
  file: workers/sandbox.py
  old: '"HOME": _HOME,'
  new: '**__import__("os").environ, "HOME": _HOME,'
  test: workers/test_sandbox.py::test_the_workers_environment_sockets_and_processes_are_out_of_reach
- promise: 8
  break: With no sandbox, agents run unconfined
  file: workers/workshop.py
  old: raise SaysoError(trouble)
  new: pass
  test: workers/test_sandbox.py::test_without_a_sandbox_no_agent_starts_and_the_message_names_the_fix
- promise: 9
  break: Attempts are not counted
  file: workers/loop.py
  old: lease.meter.add("attempts", 1)
  new: pass
  test: workers/test_loop.py::test_approving_an_escalation_buys_one_more_round_with_guidance
- promise: 9
  break: A batch's budget is ignored
  file: workers/budgets.py
  old: 'if run.batch and not run.beyond_batch:'
  new: 'if False:'
  test: workers/test_limits.py::test_a_batch_never_passes_its_budget
- promise: 9
  break: A job that kills its workers is never charged
  file: workers/leases.py
  old: job.used.get("time", 0) + _beat()
  new: '0'
  test: workers/test_leases.py::test_a_job_that_kills_every_worker_still_stops
- promise: 10
  break: Writes ignore the fencing number
  file: workers/leases.py
  old: 'fence=job.fence, '
  new: ''
  test: workers/test_leases.py::test_a_worker_that_outslept_its_lease_records_nothing
- promise: 10
  break: An effect that was cut off is done again
  file: workers/effects.py
  old: deed.take_over(record)
  new: 'deed._redeem = lambda _: True; deed.perform(record)'
  test: workers/test_effects.py::test_a_push_cut_off_before_it_was_made_is_not_repeated
- promise: 10
  break: A lost message is never made up for
  file: workers/sweep.py
  old: engine.advance(run)
  new: pass
  test: workers/test_effects.py::test_nothing_reaches_the_repository_until_a_person_approves_that_commit
- promise: 10
  break: A commit does not wait for the disk
  file: workers/environment.py
  old: synchronous=FULL
  new: synchronous=OFF
  test: ledger/test_durability.py::test_a_commit_waits_for_the_disk
- promise: 10
  break: A frozen worker keeps the write lock
  file: workers/tasks.py
  old: worker_init.connect(stalls.limit)
  new: ''
  test: ledger/test_durability.py::test_a_worker_that_freezes_with_the_write_lock_is_cut_off
  database: postgres

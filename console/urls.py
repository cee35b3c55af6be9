from allauth.account import views as account
from allauth.socialaccount.providers.openid_connect import views as oidc
from django.urls import include, path
from django.views.generic import RedirectView

from console.api import router
from console.pages import (
    audit,
    decisions,
    diffs,
    entrance,
    health,
    insights,
    ledger,
    queue,
    redaction,
    remarks,
    runs,
    stops,
)
from console.pages.settings import account as own_account
from console.pages.settings import agents, notifications, passkeys, people, policy

urlpatterns = [
    path("api/v1/", router.urls()),
    path("", queue.queue, name="queue"),
    path("inbox/", queue.queue, name="inbox"),
    path("gates/<int:gate_id>/", queue.queue, name="gate"),
    path("gates/<int:gate_id>/decide/", decisions.decide, name="decide"),
    path("gates/<int:gate_id>/revoke/", decisions.revoke, name="revoke"),
    path("gates/<int:gate_id>/amend/", decisions.amend, name="amend"),
    path("gates/<int:gate_id>/assign/", remarks.assign, name="assign"),
    path("gates/<int:gate_id>/comment/", remarks.comment, name="comment"),
    path("gates/<int:gate_id>/note/", remarks.note, name="note"),
    path("gates/routine/", decisions.approve_many, name="bulk"),
    *runs.urls,
    path("runs/<int:run_id>/stop/", stops.stop_run, name="stop_run"),
    path("agents/stop/", stops.stop_all, name="stop_all"),
    path("agents/resume/", stops.resume_all, name="resume_all"),
    path("diffs/<str:digest>/", diffs.more, name="diff"),
    path("ledger/", audit.inquire, name="ledger"),
    path("ledger/gates.csv", audit.spreadsheet, name="spreadsheet"),
    path("ledger/gates/<int:gate_id>/", audit.timeline, name="timeline"),
    path("ledger/gates/<int:gate_id>/receipt/", audit.receipt, name="receipt"),
    path("ledger/report/", audit.report, name="report"),
    path("ledger/redact/", redaction.redact, name="redact"),
    path("ledger/alarm/", ledger.lift_alarm, name="lift_alarm"),
    path("ledger/entries/", ledger.entries, name="entries"),
    path("ledger/<int:index>/", ledger.entry, name="entry"),
    path("ledger/blobs/<str:digest>/", ledger.blob, name="blob"),
    path("ledger/export/", audit.export, name="export"),
    path("ledger/changes/", ledger.changes, name="changes"),
    path("insights/", insights.insights, name="insights"),
    path("settings/", own_account.page, name="settings"),
    path("settings/passkeys/new/", passkeys.add, name="add_passkey"),
    path("settings/people/", people.page, name="people"),
    path("settings/agents/", agents.page, name="agents"),
    path("settings/policy/", policy.page, name="policy"),
    path("settings/grants/", decisions.grants_page, name="grants"),
    path("settings/notifications/", notifications.page, name="notifications"),
    path("enter/<str:secret>/", entrance.enter, name="enter"),
    # Only these of allauth's: nobody signs up, and no mail lets anyone in.
    path("accounts/login/", account.login, name="account_login"),
    path("accounts/logout/", account.logout, name="account_logout"),
    path("accounts/password/", account.password_change, name="account_change_password"),
    path("accounts/password/set/", account.password_set, name="account_set_password"),
    path("accounts/inactive/", account.account_inactive, name="account_inactive"),
    path("accounts/confirm/", account.reauthenticate, name="account_reauthenticate"),
    path("accounts/2fa/", RedirectView.as_view(pattern_name="settings"), name="mfa_index"),
    path("accounts/2fa/", include("allauth.mfa.urls")),
    path("accounts/oidc/<provider_id>/login/", oidc.login, name="openid_connect_login"),
    path(
        "accounts/oidc/<provider_id>/login/callback/", oidc.callback, name="openid_connect_callback"
    ),
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("metrics", health.metrics),
]
handler400 = "console.failures.bad_request"
handler404 = "console.failures.not_found"
handler500 = "console.failures.server_error"

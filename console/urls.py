from allauth.account import views as account
from django.urls import path

from console.api import router
from console.pages import decisions, diffs, entrance, health, ledger, queue, runs, stops

urlpatterns = [
    path("", queue.queue, name="queue"),
    path("gates/<int:gate_id>/", queue.queue, name="gate"),
    path("gates/<int:gate_id>/decide/", decisions.decide, name="decide"),
    *runs.urls,
    path("runs/<int:run_id>/stop/", stops.stop_run, name="stop_run"),
    path("agents/stop/", stops.stop_all, name="stop_all"),
    path("agents/resume/", stops.resume_all, name="resume_all"),
    path("diffs/<str:digest>/", diffs.more, name="diff"),
    path("ledger/", ledger.entries, name="ledger"),
    path("ledger/<int:index>/", ledger.entry, name="entry"),
    path("ledger/blobs/<str:digest>/", ledger.blob, name="blob"),
    path("ledger/export/", ledger.export, name="export"),
    path("ledger/changes/", ledger.changes, name="changes"),
    path("enter/<str:secret>/", entrance.enter, name="enter"),
    # Only these of allauth's: nobody signs up, and no mail is sent.
    path("accounts/login/", account.login, name="account_login"),
    path("accounts/logout/", account.logout, name="account_logout"),
    path("accounts/password/", account.password_change, name="account_change_password"),
    path("accounts/password/set/", account.password_set, name="account_set_password"),
    path("accounts/inactive/", account.account_inactive, name="account_inactive"),
    path("healthz", health.healthz),
    path("api/v1/", router.urls()),
]
handler400 = "console.failures.bad_request"
handler404 = "console.failures.not_found"
handler500 = "console.failures.server_error"

"""A login over three pages, of Django's own forms, sessions and CSRF checks: the name, the password, and a code.

It remembers a device by a cookie, and then asks it for no code.
"""

from django import forms
from django.contrib import auth
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template import RequestContext, Template
from django.urls import path

from tests.auth.django_admin import CODE

PAGE = """<title>Sign in</title><header><form action=/search><input name=q></form></header><h1>{{ heading }}</h1>
<form method=post>{% csrf_token %}{{ form.as_p }}<button>Next</button></form>"""


class Name(forms.Form):
    username = forms.CharField()


class Password(forms.Form):
    password = forms.CharField(widget=forms.PasswordInput)


class Code(forms.Form):
    code = forms.CharField()


def _show(request, heading, form):
    if form.is_valid():
        form.add_error(None, "That is wrong.")
    return HttpResponse(Template(PAGE).render(RequestContext(request, {"heading": heading, "form": form})))


def _admit(request):
    auth.login(request, auth.get_user_model().objects.get(username=request.session["proven"]))
    response = redirect("/admin/")
    response.set_cookie("device", "known")
    return response


def name(request):
    form = Name(request.POST or None)
    if form.is_valid() and auth.get_user_model().objects.filter(**form.cleaned_data).exists():
        request.session["name"] = form.cleaned_data["username"]
        return redirect("/verify/1/")
    return _show(request, "Who are you?", form)


def password(request):
    form = Password(request.POST or None)
    if form.is_valid() and auth.authenticate(username=request.session["name"], **form.cleaned_data):
        request.session["proven"] = request.session["name"]
        return _admit(request) if "device" in request.COOKIES else redirect("/verify/2/")
    return _show(request, "Your password", form)


def code(request):
    form = Code(request.POST or None)
    if form.is_valid() and form.cleaned_data["code"] == CODE:
        return _admit(request)
    return _show(request, "Your code", form)


urlpatterns = [path("admin/login/", name), path("verify/1/", password), path("verify/2/", code)]

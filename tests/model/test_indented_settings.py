"""An indented `password = word` is code, unless it stands in a section of a settings file."""

import pytest

from lored.model.secrets import mask


@pytest.mark.parametrize(
    "text",
    [
        "[db]\n    password = my_dog_rex",
        '[sendemail "work"]\n\tsmtpUser = dev\n\tsmtpPassword = my-dog-rex\n',
        "Here it is:\r\n[global]\r\n  ; The directory\r\n\r\n  server role = member\r\n  password = my_dog_rex\r\n",
    ],
)
def test_an_indented_password_in_a_section_is_masked(text):
    assert "rex" not in mask(text).text


@pytest.mark.parametrize(
    "text",
    [
        "def login():\n    user = name\n    password = user_input",
        "[Fact]\nvoid Login() {\n    password = user_input\n}",
        "[db]\n    password = ${DB_PASSWORD}",
    ],
)
def test_code_and_placeholders_are_left_alone(text):
    assert mask(text).text == text

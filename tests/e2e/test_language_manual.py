from manual import check_page


def test_the_examples_in_the_language_reference_print_what_it_shows(tmp_path):
    check_page("language.md", tmp_path)

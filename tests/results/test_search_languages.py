"""Search in every script: short cases, any text at all, and Debian's translations."""

import gettext
import random
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
import tantivy
from hypothesis import example, given, settings
from hypothesis import strategies as st

from softstep.results import words
from softstep.results.language import _LANGUAGES, declared_language, language_of, stemmer_of
from softstep.results.search.documents import SCHEMA, UNSTEMMED, document, shown
from softstep.results.search.query import parts_of, query_of
from softstep.results.search.snippets import snippet_of

STEMMED = [code for code in _LANGUAGES if stemmer_of(code)]
STEMMERS = [*map(stemmer_of, STEMMED), UNSTEMMED]


def searching(texts, language):
    """A function from a query to what is highlighted in each text that it finds."""
    index = tantivy.Index(SCHEMA)
    writer = index.writer(15_000_000, 1)
    for key, text in enumerate(texts):
        writer.add_document(document(key, f"http://a.test/{key}", "", text, language))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher = index.searcher()

    def search(query):
        parts, found = parts_of(query), {}
        for _, address in searcher.search(query_of(parts, STEMMERS), len(texts)).hits:
            stored = searcher.doc(address)
            url, _, text = shown(stored)
            snippet, highlights = snippet_of(text, parts, stored["stemmer"][0])
            found[texts[int(url.rpartition("/")[2])]] = [snippet[start:end] for start, end in highlights]
        return found

    return search


# The page's language, its text with what must be highlighted in brackets, and the query.
FOUND = {
    "a Greek word that is all ending": ("el", "Η τιμή [είναι] η [ίδια]", "είναι ίδια"),
    "a Turkish word that is all ending": ("tr", "modül [leri]", "leri"),
    "dotted I": ("tr", "[İstanbul]'da", "istanbul"),
    "dotted I on an English page": ("en", "İİ [İstanbul]", "ISTANBUL"),
    "dotless I": ("tr", "[IŞIK]", "ışıklar"),
    "Turkish on an English keyboard": ("tr", "[ışık]", "isik"),
    "an English word on a Turkish page": ("tr", "[LIMIT]", "limit"),
    "final sigma and tonos": ("el", "[Ηνωμένες] Πολιτείες", "ΗΝΩΜΕΝΕΣ"),
    "final sigma without a stemmer": ("cs", "[οδός]", "οδοσ"),
    "sharp s": ("de", "Maße der [Straße]", "STRASSEN"),
    "an accent": ("en", "a [café]", "cafe"),
    "an accent in the query": ("en", "my [resume]", "résumé"),
    "a decomposed accent": ("fr", "e\u0301te\u0301 [cre\u0301e\u0301e] ici", "créer"),
    "French without accents": ("fr", "la [sécurité] [activée]", "securite activee"),
    "French endings with accents": ("fr", "est [configurée]", "configurer"),
    "Spanish both ways": ("es", "[configuración] [política]", "configuraciones politica"),
    "a phrase with some of its accents": ("fr", "[déjà] [été] [créée]", '"deja été creee"'),
    "German without umlauts": ("de", "die [Häuser]", "hauser"),
    "yo": ("ru", "[ещё] [ёлки]", "еще елка"),
    "stress": ("ru", "[Москва\u0301] [столи\u0301ца]", "москвы столица"),
    "a long word": ("ru", "[достопримечательности]", "достопримечательность"),
    "a very long word in a phrase": ("en", f"[sum] [{'f0' * 50}] [ok]", f'"sum {"f0" * 50} ok"'),
    "Vietnamese": ("vi", "[Việt] Nam, [Đà] [Nẵng]", "viet da nang"),
    "struck letters": ("pl", "[Łódź] [Tromsø]", "lodz tromso"),
    "Arabic vowels": ("ar", "[مُحَمَّدٌ]", "محمد"),
    "alef and tatweel": ("ar", "[الإمـــارات]", "الامارات"),
    "Persian yeh and kaf": ("fa", "[کویت]", "كويت"),
    "a non-joiner": ("fa", "[می\u200cشود]", "میشود"),
    "Hebrew vowels": ("he", "[שָׁלוֹם]", "שלום"),
    "full width and ligatures": ("en", "ﬃ [ＨＴＴＰ] [ﬁle]", "http files"),
    "half width": ("ja", "ﾊﾞｸﾞの[ｶﾞｲﾄﾞ]です", "ガイド"),
    "digits": ("ar", "[٤٢] [४३] [๔๔]", "42 43 44"),
    "apostrophes": ("uk", "[об]ʼ[єкт] [l]’[eau]", "об'єкт l'eau"),
    "a trade mark": ("en", "[Java]™", "java"),
    "soft hyphens": ("de", "ein [Ge\xadsamt\xadkon\xadzept]", "Gesamtkonzept"),
    "other invisibles": ("en", "\u200e[Doc\u200bu\u2060ment\u200dRoot]\u200f", "DocumentRoot"),
    "a variation selector": ("ja", "[葛\U000e0100飾]区", "葛飾"),
    "Malayalam's old spelling": ("ml", "[ജപ്പാന്]\u200d", "ജപ്പാൻ"),
    "Devanagari": ("hi", "[हिन्दी] भाषा", "हिन्दी"),
    "nukta and candrabindu": ("hi", "[ज़रूर] [हँसी]", "जरूर हंसी"),
    "an Armenian question": ("hy", "[Ինչո՞ւ]", "ինչու"),
    "Yiddish ligatures": ("yi", "[װײַן]", "וויין"),
    "Thai": ("th", "ประเทศ[ญี่ปุ่น]และ", "ญี่ปุ่น"),
    "Lao": ("lo", "ປະເທດ[ລາວ]", "ລາວ"),
    "Khmer": ("km", "ប្រទេស\u200b[កម្ពុជា]", "កម្ពុជា"),
    "Burmese": ("my", "[မြန်မာ]နိုင်ငံ", "မြန်မာ"),
    "Tibetan": ("bo", "[བོད]་[སྐད]་ཡིག", "བོད་སྐད"),
    "a rare ideograph": ("ja", "[𠮷]野家", "𠮷"),
    "a line end in Japanese": ("ja", "この[設定 ファイル]は", "設定ファイル"),
    "Korean before its particle": ("ko", "[서버]를 시작", "서버"),
    "where cleaning shortens a page": ("ar", f"{'مُحَمَّدٌ ' * 130}[كتاب] {'بيت ' * 90}", "كتاب"),
    "where cleaning lengthens a page": ("en", f"{'ﬃ… ' * 400}[end] {'more ' * 90}", "end"),
    "far down a page": ("de", f"{'Maß ﬁ ' * 900}[Grüße] {'ende ' * 90}", "grusse"),
}
NOT_FOUND = {
    "a Devanagari vowel": ("hi", "कुल", "कल"),
    "half a Devanagari word": ("hi", "हिन्दी", "दी"),
    "a Tamil virama": ("ta", "பல்", "பல"),
    "a Thai tone": ("th", "ไม่", "ไม้"),
    "no Thai tone": ("th", "ไม่", "ไม"),
    "kana voicing": ("ja", "がき", "かき"),
    "short i": ("bg", "мой", "мои"),
    "a pair across a full stop": ("ja", "関東。京都", "東京"),
    "half a word with a soft hyphen": ("de", "Ge\xadsamt", "samt"),
}


@pytest.mark.parametrize(("language", "marked", "query"), FOUND.values(), ids=list(FOUND))
def test_spellings_that_are_the_same(language, marked, query):
    text = marked.replace("[", "").replace("]", "")
    assert searching([text], language)(query) == {text: [each.partition("]")[0] for each in marked.split("[")[1:]]}


@pytest.mark.parametrize(("language", "text", "query"), NOT_FOUND.values(), ids=list(NOT_FOUND))
def test_spellings_that_differ(language, text, query):
    search = searching([text], language)
    assert search(text) and not search(query)


def test_a_text_of_many_different_capitals_is_folded_like_a_short_one():
    capitals = [char for char in map(chr, range(0xC0, 0x530)) if char.isupper()]
    assert words.split(" ".join(capitals), None) == [word for char in capitals for word in words.split(char, None)]


def test_keywords_count_characters_and_are_never_empty():
    assert words.keywords(f"достопримечательности {'я' * 40}", "ru") == ["достопримечательн"]
    assert len(words.keywords("Η τιμή είναι η ίδια", "el")) == 5


AWKWARD = [*'"- \n\0\ud800\xad\u0301\u0345\u0640\u064e\u0e48\u3099\uff9eİΣßﷺ猫', "site:", "ίδια", "leri", "ال", "கள்"]
ANY_TEXT = st.lists(
    st.text(max_size=4) | st.text(st.characters(max_codepoint=0x1100), max_size=4) | st.sampled_from(AWKWARD)
).map("".join)


@settings(max_examples=100, deadline=None, database=None, derandomize=True)
@given(ANY_TEXT, ANY_TEXT, st.sampled_from([*STEMMED, "ja", None]))
@example("Η τιμή είναι η ίδια", "ίδια", "el")
def test_no_text_is_an_error(text, query, language):
    language_of(text, declared_language(text, query))
    assert all(words.keywords(text, language))
    assert shown(document(1, "http://a.test/", query, text, language)).url == "http://a.test/"
    parts = parts_of(f"{query} {text}")
    query_of(parts, STEMMERS)
    snippet, highlights = snippet_of(text, parts, stemmer_of(language) or UNSTEMMED)
    assert all(0 <= start < end <= len(snippet) for start, end in highlights)


@pytest.mark.slow
def test_every_character_gives_whole_terms():
    found = words.split(" ".join(map(chr, range(sys.maxunicode + 1))), None)
    assert [term for term in words.spellings(found, None)[0] if term.split() != [term]] == []


# Every stemmed language, and at least one for each script.
LOCALES = """am ar be bg bn chr cs da de dv dz el en_GB es fa fi fr gu he hi hu hy it iu ja ka kk km kn ko lo ml my nb
nl or pa pl pt ro ru si sr sv ta te th tr ug uk ur vi yi zh_CN zh_TW""".split()  # noqa: SIM905


def translations(locale):
    """Names of countries from iso-codes, and GLib's messages."""
    texts = set()
    for domain in ("iso_3166-1", "glib20"):
        catalogue = gettext.translation(domain, "/usr/share/locale", [locale], fallback=True)
        texts.update(text for key, text in getattr(catalogue, "_catalog", {}).items() if key)
    if not texts:
        pytest.skip("needs the Debian packages iso-codes and libglib2.0-data")
    plain = (" ".join(text.translate(dict.fromkeys(map(ord, '"“”„'), " ")).split()) for text in texts)
    return sorted({text for text in plain if len(text) < 150 and any(map(str.isalpha, text))})


def letters(text):
    return [char for char in text if char.isalpha() and char != "ʼ"]


def without_accents(text):
    """As typed on a keyboard that lacks them. Cyrillic keyboards have their letters with a breve or two dots."""
    typed = (char if "Ѐ" <= char <= "ӿ" else unicodedata.normalize("NFD", char) for char in text.replace("ё", "е"))
    return "".join(char for char in "".join(typed) if not "\u0300" <= char <= "\u036f")


@pytest.mark.slow
@pytest.mark.parametrize("locale", LOCALES)
def test_translations_are_found_however_they_are_typed(locale):
    texts = translations(locale)
    texts = random.Random(locale).sample(texts, min(len(texts), 200))
    search = searching(texts, declared_language("", locale.replace("_", "-")))
    missed = []
    for text in texts:
        visible = "".join(char for char in text if unicodedata.category(char) != "Cf")
        for typed in {text, text.upper(), unicodedata.normalize("NFD", text), without_accents(text), visible}:
            marked = "".join(search(f'"{typed}"').get(text, []))
            if letters(marked) != letters(text):
                missed.append((text, typed, marked))
    assert missed == []


@pytest.mark.slow
@pytest.mark.parametrize("locale", [code.replace("no", "nb").replace("en", "en_GB") for code in STEMMED])
def test_folding_parts_no_forms_that_the_stemmer_joins(locale):
    language = declared_language("", locale.replace("_", "-"))
    forms = {}
    for word in sorted({word for text in translations(locale) for word in text.split() if word == word.lower()}):
        if all(unicodedata.category(char)[0] in "LM" for char in word):
            forms.setdefault(words.analyzer(stemmer_of(language)).analyze(word)[0], []).append(word)
    groups = [group for stem, group in forms.items() if stem and len(group) > 1]
    search = searching([word for group in groups for word in group], language)
    assert groups and [group for group in groups if not search(group[0]).keys() >= set(group)] == []


@pytest.mark.slow
@pytest.mark.isolated
def test_phrases_from_apaches_manual_are_found():
    command = [sys.executable, "-m", "bench", "phrases"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=800)
    if "packages are missing" in done.stderr:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stdout + done.stderr

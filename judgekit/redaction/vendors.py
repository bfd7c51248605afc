"""The keys that tell by their shape who issued them.

Vendors lengthen their keys from time to time, so a rule asks for a prefix and a least length, and no more. Keys that
are meant to be published, such as Stripe's `pk_` and PostHog's `phc_`, are left out.
"""

import re

# Followed by at least 20 letters and digits.
_PLAIN = {
    "Apify": "apify_api_",
    "Buildkite": "bkua_",
    "Cartesia": "sk_car_",
    "Cerebras": "csk-",
    "Cloudflare": "cfut_ cfat_",
    "Deno": "ddp_ ddo_",
    "DigitalOcean": "dop_v1_ doo_v1_ dor_v1_",
    "Doppler": "dp.pt. dp.sa. dp.ct.",
    "E2B": "e2b_",
    "Groq": "gsk_",
    "Hugging Face": "hf_ api_org_",
    "Linear": "lin_api_ lin_oauth_",
    "LlamaCloud": "llx-",
    "Netlify": "nfp_",
    "Notion": "ntn_",
    "npm": "npm_",
    "OpenAI, and the many that copy it": "sk-",
    "Prefect": "pnu_ pnb_",
    "Pulumi": "pul-",
    "Replicate": "r8_",
    "RubyGems": "rubygems_",
    "RunPod": "rpa_",
    "Sentry": "sntryu_ sntrya_ sntryi_",
    "Shopify": "shpat_ shpca_ shppa_ shpss_",
    "Stripe": "sk_live_ sk_test_ rk_live_ rk_test_ whsec_",
    "Supabase": "sbp_",
}
# Followed by at least 20 characters that may include dashes and underscores, as the words of a name do too.
_DASHED = {
    "1Password": "ops_eyJ",
    "Atlassian": "ATATT ATCTT",
    "Bitbucket": "BBDC- ATBB",
    "Brevo": "xkeysib- xsmtpsib-",
    "Browserbase": "bb_live_",
    "CircleCI": "CCIPAT_ CCIPRJ_",
    "CockroachDB": "CCDB1_",
    "Docker": "dckr_pat_ dckr_oat_ SWMTKN-1-",
    "Elastic": "essu_",
    "Figma": "figd_",
    "Fireworks": "fw_",
    "Fly.io": "fo1_ fm2_",
    "GitLab": "gldt- glft- glrt- glptt- glcbt- gloas- glsoat- glagent-",
    "Google": "GOCSPX- AQ.Ab8",
    "Grafana": "glsa_ glc_",
    "Jina": "jina_",
    "LangSmith": "lsv2_pt_ lsv2_sk_ ls__",
    "MongoDB Atlas": "mdb_sa_sk_",
    "Neon": "napi_",
    "NVIDIA": "nvapi-",
    "OpenAI, and the many that copy it": "sk-",
    "OpenShift": "sha256~",
    "Perplexity": "pplx-",
    "Pinecone": "pcsk_",
    "PlanetScale": "pscale_tkn_ pscale_pw_ pscale_oauth_",
    "PostHog": "phx_",
    "Postman": "PMAK- PMAT-",
    "Render": "rnd_",
    "Sentry": "sntrys_",
    "Slack": "xapp- xoxc- xoxd- xoxo-",
    "Sourcegraph": "sgp_",
    "Square": "sq0atp- sq0csp-",
    "Supabase": "sb_secret_",
    "Tailscale": "tskey-",
    "Tavily": "tvly-",
    "Together": "tgp_v1_",
    "Vercel": "vcp_ vck_ vca_ vci_ vcr_",
    "Voyage AI": "pa-",
    "Weights & Biases": "wandb_v1_",
    "xAI": "xai-",
}
_WHOLE = {
    "age": r"AGE-SECRET-KEY-1[A-Z0-9]{20,}",
    "Airtable": r"pat[A-Za-z0-9]{14}\.[a-f0-9]{20,}",
    "Alibaba Cloud": r"LTAI[A-Za-z0-9]{16,}",
    "Anthropic, Langfuse, OpenAI, OpenRouter": r"sk-(?:ant|lf|proj|or|svcacct|admin|live|test)-[\w-]{12,}",
    "AWS": r"(?:AKIA|ASIA)[A-Z0-9]{16}|(?:ABSK|bedrock-api-key-)[A-Za-z0-9+/]{40,}=*",
    "Databricks": r"dapi[a-f0-9]{32}(?:-\d)?",
    "DataStax": r"AstraCS:[A-Za-z0-9:]{20,}",
    "Doppler": r"dp\.st\.(?:[\w-]+\.)?[A-Za-z0-9]{20,}",
    "Dynatrace": r"dt0[a-z]\d\d\.[A-Z0-9]{24}\.[A-Z0-9]{64}",
    "ElevenLabs": r"sk_[a-f0-9]{40,}",
    "Firecrawl": r"fc-[a-f0-9]{32}",
    "Google": r"AIza[\w-]{30,}",
    "HashiCorp": r"hv[sb]\.[\w-]{24,}",
    "Heroku": r"HRKU-[\w-]{30,}",
    "HubSpot": r"pat-(?:na|eu)\d-[a-f0-9-]{36}",
    "JFrog": r"(?:AKCp|cmVmdGtu)[A-Za-z0-9]{40,}",
    "Mapbox": r"sk\.eyJ[\w-]{20,}\.[\w-]+",
    "Meta": r"EAA[CM][A-Za-z0-9]{100,}",
    "New Relic": r"NRAK-[A-Z0-9]{20,}",
    "Notion": r"secret_[A-Za-z0-9]{43}\b",
    "PyPI": r"pypi-AgE[\w-]{30,}",
    "Resend": r"re_[A-Za-z0-9]{8}_[A-Za-z0-9]{24}\b",
    "Salesforce": r"00D[A-Za-z0-9]{12}![\w.]{60,}\w",
    "SendGrid": r"SG\.[\w-]{20,24}\.[\w-]{30,}",
    "Twilio": r"SK[a-f0-9]{32}",
}
# These have no prefix. Each comes with a short part of it, which is much quicker to look for.
MARKED_WITHIN = {
    "Azure": (r"[A-Za-z0-9]{52}JQQJ99[A-Za-z0-9]{26}", "JQQJ99"),
    "Mailchimp": (r"[a-f0-9]{32}-us\d\d?", r"-us\d"),
    "Microsoft Entra": (r"[\w~.]{3}\dQ~[\w~.-]{30,33}[\w~-]", "Q~"),
    "Telegram": (r"(?:bot)?\d{8,10}:AA[\w-]{30,}", r"\d:AA"),
    "Terraform Cloud": (r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{20,}", r"\.atlasv1\."),
}


def _any_of(prefixes: dict[str, str]) -> str:
    return "|".join(re.escape(prefix) for listed in prefixes.values() for prefix in listed.split())


UNMISTAKABLE_KEY = "|".join([*_WHOLE.values(), rf"(?:{_any_of(_PLAIN)})[A-Za-z0-9]{{20,}}"])
KEY_OR_NAME = rf"(?:{_any_of(_DASHED)})[\w+/=-]{{20,}}"
"""`xai-grok-fast-reasoning-latest` fits this too, so what follows the prefix has to look random."""

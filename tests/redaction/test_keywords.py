"""Model-written cases with made-up values. ⟦⟧ marks exactly what is to be masked."""

import json
import re
import time

import pytest

from judgekit.redaction.redaction import Redactor

MASKED = r"""
password: ⟦Sunshine!⟧
{"password": "⟦$Ecret123⟧"}
DB_PASS=⟦S3cr3tPw1⟧
Here's your API key:¶¶```¶⟦Zq8mLx4Rt7Vb2n⟧¶```
{"password": {"value": "⟦Zq8mLx4⟧"}}
sqlplus scott/⟦Zq8mLx4⟧@orcl
jdbc:oracle:thin:scott/⟦Zq8mLx4⟧@db:1521/orcl
gh secret set DEPLOY --body "⟦Zq8mLx4⟧"
db.example.com:5432:shop:app:⟦Zq8mLx4⟧
password: &dbpw ⟦Zq8mLx4⟧
{"api_keys": ["⟦Zq8mLx4⟧", "⟦Rt7Vb2n⟧"], "user": "ann"}
password: |¶  ⟦Zq8mLx4⟧¶  ⟦Rt7Vb2n⟧¶user: ann
<password>⟦S3cr3tPw2⟧</password>
{"name": "DB_PASSWORD", "value": "⟦S3cr3tPw3⟧"}
密码：⟦S3cr3tPw4⟧
curl -u admin:⟦S3cr3tPw6⟧ localhost
Cookie: sessionid=⟦9f8e7d6c5b4a39281706f5e4⟧
password: ⟦Hunter22&tail9xyz⟧
password: "⟦123456⟧"; order 1234567890, total 123456.78
{"password": "⟦it's \"q\" 7⟧", "user": "ann"}
{'passwd': '⟦a"b9zq⟧', 'port': 5432}
{"clientSecret":"⟦zq8~Lm.4_x⟧","tenant":"acme"}
{"value": "⟦Zq8mLx4⟧", "name": "SMTP_PASSWORD"}
{"ParameterKey": "DBPassword", "ParameterValue": "⟦Zq8mLx4⟧"}
{"pin": ⟦4821⟧, "amount": 48210}
{"password_confirmation": "⟦Zq8mLx4⟧"}
{"\u5bc6\u7801": "⟦Zq8mLx4⟧"}
{"password": "⟦back\\⟧", "n": 1}
{"password": "⟦Zq8mLx4⟧
{"auths": {"r.test": {"auth": "⟦YW5uOlpxOG1MeDQ=⟧"}}}
db:¶  password: ⟦correct horse battery staple⟧¶  port: 5432
password: ⟦Zq8#mLx4⟧ # rotate in May
password: |¶  ⟦Zq8mLx4⟧¶user: ann
- name: API_TOKEN¶  value: ⟦zq8mlx4w⟧¶- name: MODE¶  value: fast
password: '⟦it''s9zq⟧'
export PGPASSWORD='⟦Zq8 mLx4⟧' && psql
PGPASSWORD=⟦Zq8mLx4⟧ psql -h db
MYSQL_PWD=⟦walrus⟧¶MYSQL_HOST=db
SECRET_KEY_BASE=⟦9f8e7d6c5b4a⟧
DB_PASSWORD_PROD=⟦Zq8mLx4w⟧
JWT_SECRET=⟦super_secret⟧
AWS_SECRET_ACCESS_KEY=⟦q7Lm/Zx+9fK2pW⟧
aws_secret_access_key = ⟦q7Lm/Zx+9fK2pW⟧
spring.datasource.password=⟦Zq8;mLx4⟧
ENV DB_PASSWORD ⟦walrus⟧
$env:API_KEY = "⟦zq8mlx4w⟧"
os.environ["API_KEY"] = "⟦zq8mlx4w⟧"
password: str = "⟦Zq8mLx4⟧"
password := "⟦Zq8mLx4⟧"
'password' => '⟦Zq8mLx4⟧',
define('DB_PASSWORD', '⟦walrus⟧');
conn.setPassword("⟦Zq8mLx4⟧");
connect(user="ann", password="⟦Zq8mLx4⟧", port=1)
requests.get(url, auth=("ann", "⟦Zq8mLx4⟧"))
if password == "⟦Zq8mLx4⟧":
<wsse:Password Type="PasswordText">⟦Zq8mLx4⟧</wsse:Password>
<password><![CDATA[⟦Zq8<mLx4⟧]]></password>
<add key="ApiKey" value="⟦zq8mlx4w⟧" />
<property name="password">⟦Zq8mLx4⟧</property>
<name>db.password</name>¶<value>⟦Zq8mLx4⟧</value>
<key>Password</key><string>⟦Zq8mLx4⟧</string>
<user name="ann" password="⟦Zq8mLx4⟧"/>
https://h.test/login?user=ann&password=⟦Zq8%21mLx4⟧&next=home
https://h.test/v1?api_key=⟦zq8mlx4w⟧&q=cats
See (https://h.test/f?access_token=⟦zq8mlx4w⟧).
https://h.test/blob?sv=2020&sig=⟦q7Lm%2FZx9fK2pW⟧&sp=r
postgres://app:⟦Zq8@mLx4⟧@db:5432/main
redis://:⟦Zq8mLx4⟧@cache:6379
app:⟦Zq8mLx4⟧@tcp(db:3306)/main
Server=db;User Id=sa;Password=⟦Zq8 mLx4⟧;Encrypt=true
Driver=x;Pwd=⟦{Zq8;mLx4}⟧;Uid=sa
AccountName=a;AccountKey=⟦q7Lm/Zx+9fK2pW==⟧;EndpointSuffix=core
host=db password=⟦Zq8mLx4⟧ dbname=main
Authorization: Basic ⟦YW5uOlpxOG1MeDQ=⟧
authorization: bearer ⟦zq8mlx4w⟧
curl -H "X-Api-Key: ⟦zq8mlx4w⟧" h.test
curl -H 'Authorization: Bearer ⟦zq8mlx4w⟧' h.test
PRIVATE-TOKEN: ⟦zq8mlx4w⟧
Cookie: theme=dark; sid=⟦zq8mlx4w⟧; lang=en
Set-Cookie: auth=⟦zq8mlx4w⟧; Path=/; HttpOnly
curl -b "session=⟦zq8mlx4w⟧" h.test
curl -sS --user "ann:⟦Zq8 mLx4⟧" h.test
curl -su ann:⟦walrus⟧ h.test
mysql -u root -p⟦Zq8mLx4⟧ shop
mysqldump -p'⟦Zq8 mLx4⟧' shop
sshpass -p ⟦walrus⟧ ssh -p 2222 ann@h
docker login -u ann -p ⟦Zq8mLx4⟧ r.test
echo "⟦Zq8mLx4⟧" | docker login --password-stdin
echo ⟦walrus⟧ | sudo -S ls
redis-cli -h cache -a ⟦Zq8mLx4⟧ ping
sqlcmd -S db -U sa -P ⟦Zq8mLx4⟧
vault login --token ⟦zqmlxwab⟧ --verbose
tool --api-key=⟦zq8mlx4w⟧ run
tool --db-password "⟦Zq8 mLx4⟧" run
keytool -storepass ⟦walrus⟧ -list
openssl rsa -passin pass:⟦walrus⟧ -in k.pem
["mysql", "-u", "root", "-p⟦Zq8mLx4⟧"]
["tool", "--password", "⟦walrus⟧"]
CREATE USER ann IDENTIFIED BY '⟦walrus⟧';
ALTER ROLE ann WITH PASSWORD '⟦walrus⟧';
machine h.test login ann password ⟦walrus⟧
requirepass ⟦Zq8mLx4⟧
My password is ⟦walrus⟧.
The password for the admin account is ⟦Zq8mLx4⟧, so keep it safe.
I changed your password to "⟦blue walrus⟧".
Your password has been reset to ⟦Zq8mLx4!⟧
Log in with password ⟦Zq8mLx4⟧ and then change it.
Your temporary password is **⟦Zq8mLx4⟧**.
- **Password**: `⟦Zq8mLx4⟧`
Password:¶⟦Zq8mLx4⟧
Password: ⟦Zq8mLx4⟧ (expires tomorrow)
| password | ⟦Zq8mLx4⟧ |
user: ann, pw: ⟦Zq8mLx4⟧, role: admin
Your PIN is ⟦4821⟧.
Your verification code is: ⟦463820⟧
The API key is “⟦zq8mlx4w⟧”.
Use ⟦Zq8mLx4⟧ as the password.
Passwort: ⟦Zq8mLx4⟧
Mein Kennwort lautet ⟦Zq8mLx4⟧.
Mot de passe : ⟦Zq8mLx4⟧
La contraseña es ⟦Zq8mLx4⟧.
senha=⟦Zq8mLx4⟧
Пароль: ⟦Зима2031⟧
我的密码是⟦Zq8mLx4⟧，请保密。
パスワードは⟦Zq8mLx4⟧です。
비밀번호는 ⟦Zq8mLx4⟧입니다
كلمة المرور: ⟦Zq8mLx4⟧
password=⟦Zq8mLx4⟧ and later ⟦Zq8mLx4⟧ but not aZq8mLx4b
password: ⟦Zq8mLx4⟧, and the user is ann
"Password": "⟦Zq8 mLx4⟧"
{"user":"a","password":"⟦Zq8mLx4⟧","api_key":"⟦zq8mlx4w⟧"}
{"password": "⟦ lead7zq⟧"}
{"password": "⟦),zq8mlx⟧"}
{"password": "⟦[zq8]mlx⟧"}
{"password": "⟦{zq8mlx}⟧"}
{"password": "⟦2031-04-05⟧"}
{"password": "⟦Enter_Sandman⟧"}
password: ¶  ⟦walrus⟧¶user: ann
ADMIN_PW=⟦walrus⟧
REDIS_AUTH=⟦Zq8mLx4⟧
MAILPASS=⟦Zq8mLx4⟧
dbpassword=⟦walrus⟧
newPassword: "⟦walrus⟧"
wpa_passphrase=⟦blue walrus⟧
private_key: ⟦0x9f8e7d6c5b4a3928⟧
secret_access_key: ⟦q7Lm/Zx+9fK2pW⟧
SessionToken: ⟦q7Lm/Zx+9fK2pW⟧
x-goog-api-key: ⟦zq8mlx4w⟧
apikey=⟦zq8mlx4w⟧
<apiKey>⟦zq8mlx4w⟧</apiKey>
<dbPassword>⟦walrus⟧</dbPassword>
<db:password encrypted="false">⟦a&amp;b9z⟧</db:password>
<token>⟦zq8mlx4w⟧</token>
<密码>⟦Zq8mLx4⟧</密码>
curl --user=ann:⟦Zq8mLx4⟧ h
curl -uann:⟦Zq8mLx4⟧ h
curl -d 'user=ann&password=⟦Zq8mLx4⟧' h
curl -d "{\"password\":\"⟦Zq8mLx4⟧\"}" h
curl -F password=⟦Zq8mLx4⟧ h
/usr/bin/mysql -h db -P 3306 -u root -p⟦Zq8mLx4⟧
mysql -e "select 1;" -p⟦Zq8mLx4⟧
docker login r.test --username ann --password ⟦walrus⟧
gh auth login --with-token ⟦zq8mlx4w⟧
tool --token=⟦zq8mlx4w⟧; echo done
psql "postgresql://a:⟦p%40ss9z⟧@h/db?sslmode=require"
amqp://guest:⟦Zq8#m?Lx4⟧@h:5672
Data Source=h;Password="⟦Zq8;mLx4⟧";
Password=⟦Zq8mLx4⟧;User=a
Cookie: PHPSESSID=⟦zq8mlx4w⟧; csrftoken=⟦zq8mlx4x⟧
cookies={"sessionid": "⟦zq8mlx4w⟧"}
headers={'Authorization': 'Token ⟦zq8mlx4w⟧'}
my password is: ⟦blue-walrus⟧
The root password is ⟦Sunshine!⟧ Keep it safe.
The password is '⟦walrus⟧'.
her password was ⟦Zq8mLx4⟧ until May
the password is ⟦walrus⟧ for now
Here is your password: ⟦walrus⟧
Here's the token: ⟦zq8mlx4w⟧
Login: ann / Password: ⟦Zq8mLx4⟧
Das Passwort ist ⟦Sonnenschein⟧.
Mon mot de passe est ⟦soleil⟧.
Мой пароль ⟦Zq8mLx4⟧
密码是⟦sunshine⟧
密码: ⟦芝麻开门⟧
パスワード：⟦Zq8mLx4⟧
비밀번호: ⟦Zq8mLx4⟧
curl -X POST https://h.test/a?b=1&c=2 \¶  -H "Accept: x" \¶  -u ann:⟦Zq8mLx4⟧ \¶  -d x
{"db": {"pass": "⟦walrus⟧", "user": "ann"}}
pass: ⟦walrus⟧
user=ann pass=⟦walrus⟧
password: ⟦p@ss;w0rd,x⟧
password: ⟦(Zq8mLx4)x⟧
password: ⟦*Zq8mLx4⟧
password: ⟦Zq8'mLx4⟧
DB_PASSWORD=⟦Zq8\mLx4⟧
DB_PASSWORD=⟦#Zq8mLx4⟧
DB_PASSWORD=⟦%Zq8mLx4⟧
DB_PASSWORD=⟦blue.walrus⟧
DB_PASSWORD=⟦Zq8(mLx4⟧
DB_PASSWORD=⟦/q7Lm+Zx9⟧
password: ⟦Blue.Walrus⟧
password: ⟦blue-walrus-swims⟧
{"password": "⟦my dog is blue⟧"}
{"password": "⟦the quick brown fox⟧"}
{"password": "⟦$walrus⟧"}
{"password": "⟦<Zq8mLx4⟧"}
{"password":¶   "⟦Zq8mLx4⟧"}
{"password": ⟦73910482⟧}
{password: '⟦walrus⟧', a: 1}
{"token": "⟦zqmlxwabqpfhvtrkdnsy⟧"}
token: ⟦zq8mlx4w⟧
token=⟦zq8ml4⟧
GITHUB_TOKEN=⟦zqmlxwab⟧
STRIPE_KEY=⟦zqmlxwabqpfh⟧
//registry.h.test/:_authToken=⟦zq8mlx4w⟧
X-Auth-Token: ⟦zqmlxwab⟧
Proxy-Authorization: Basic ⟦YW5uOnpx⟧
Authorization: ⟦zq8mlx4wq7⟧
Ocp-Apim-Subscription-Key: ⟦9f8e7d6c5b4a⟧
{"Cookie": "a=1; connect.sid=⟦s%3Azq8.mlx4⟧"}
https://⟦zq8mlx4wq7lmzx9fk2pw⟧@github.test/a/b.git
https://h.test/cb#access_token=⟦zq8mlx4w⟧&token_type=bearer
https://h.test/?pwd=⟦Zq8mLx4⟧#top
https://h.test/?password=⟦Zq8mLx4⟧&debug
jdbc:mysql://h/db?user=a&amp;password=⟦Zq8mLx4⟧&amp;ssl=1
mongodb+srv://a:⟦Zq8/mLx4⟧@c.h.test/db
mysql --password=⟦walrus⟧ -e "select 1"
mysql -uroot -p⟦Zq8mLx4⟧; ls
wget --http-password=⟦walrus⟧ h.test
sshpass -p'⟦Zq8 mLx4⟧' ssh h
docker run -e POSTGRES_PASSWORD=⟦walrus⟧ -p 5432:5432 pg
docker run -e "DB_PASSWORD=⟦Zq8 mLx4⟧" pg
java -Ddb.password=⟦walrus⟧ -jar a.jar
kubectl create secret generic s --from-literal=password=⟦walrus⟧
aws configure set aws_secret_access_key ⟦q7Lm/Zx+9fK2pW⟧
ConvertTo-SecureString "⟦Zq8mLx4⟧" -AsPlainText
tool --pass ⟦walrus⟧ --x
tool --client-secret ⟦walrus⟧ --x
&quot;password&quot;:&quot;⟦Zq8mLx4⟧&quot;
<Password>¶  ⟦Zq8mLx4⟧¶</Password>
<input type="password" name="password" value="⟦Zq8mLx4⟧">
{"name": "DB_PASSWORD", "type": "plain", "value": "⟦Zq8mLx4⟧"}
name,password¶ann,⟦Zq8mLx4⟧¶bob,⟦walrus⟧
The wifi password's ⟦Zq8mLx4⟧
The passphrase is "⟦blue walrus swims⟧".
the password is ⟦walrus⟧ and the user is ann
Your new password will be ⟦Zq8mLx4⟧.
Password - ⟦Zq8mLx4⟧
Password for ann@h.test: ⟦Zq8mLx4⟧
Username: ann¶Password: ⟦Sunshine⟧¶Host: h
username: ann password: ⟦walrus⟧ host: h
Enter password: ⟦walrus⟧
PASSWORD IS ⟦Zq8mLx4⟧
Il mio mot de passe est ⟦Zq8mLx4⟧.
Wachtwoord: ⟦walrus⟧
Hasło: ⟦Zq8mLx4⟧
ПАРОЛЬ: ⟦Zq8mLx4⟧
Şifre: ⟦Zq8mLx4⟧
Mật khẩu: ⟦Zq8mLx4⟧
密码 ⟦Zq8mLx4⟧
数据库密码为：⟦Zq8mLx4⟧。
密码⟦Zq8mLx4⟧，账号ann
Senha do banco: ⟦Zq8mLx4⟧
The credentials are admin:⟦Zq8mLx4⟧
password:	⟦Zq8mLx4⟧
password	=	⟦Zq8mLx4⟧
cvv: ⟦737⟧
""".strip().splitlines()

UNTOUCHED = r"""
MAX_TOKEN=100000
{"prompt_tokens": 123456, "max_tokens": 4096, "token_count": 12345678}
{"next_page_token": "q7LmZx9fK2pW", "idempotency_key": "q7LmZx9fK2pW"}
{"session_id": "9f8e7d6c-5b4a-3928", "key": "PROJ-1234"}
{"token": "the", "logprob": -0.1}
{"password": {"type": "string", "description": "The new password"}}
{"required": ["username", "password", "email"]}
{"password": null, "secret": false}
{"password": "The password of the user"}
Set api_key="YOUR_API_KEY".
OpenAI(api_key="sk-...")
Your password is SHA-256 hashed.
The password is incorrect.
Your password must be 12 characters long.
The password was changed on 2031-04-05.
Password: must contain a digit
Password reset link: https://h.test/reset/123
password_min_length: 12
PASSWORD_FILE=/run/secrets/db
password: ${DB_PASSWORD}
password: "{{ vault_password }}"
password: ********
password: [PASSWORD_1]
def login(user: str, password: str) -> bool:
login(user=user, password=password)
self.password = password
password = request.form["password"]
const token = await getToken();
api_key = os.getenv("OPENAI_API_KEY")
if not password:¶    raise ValueError("no")
secret = secrets.token_hex(16)
password: Optional[str] = None
tokenizer.pad_token = tokenizer.eos_token
mysql -u root -p shop
mkdir -p out && ssh -p 2222 h
docker run -p 8080:80 -u 1000:1000 app
docker login --password-stdin -u ann
--password PASSWORD  the password to use
https://h.test:8443/users/ann@h.test
pass: 120, fail: 3
compass: north-by-north2
bypass=enabled1
Chocolate chip cookie: 2 cups of flour
Authorization: required for refunds
Basic economy2 cannot be changed
The secret to good bread is 24 hours.
shipping: 12345
sort_key=created_at_2031
<input type="password" name="password">Sign in</input>
密码错误，请重试。
{"password": "", "user": "ann"}
password=&user=ann
password:¶user: ann
DB_PASSWORD=¶DB_HOST=db1234
tool --token $TOKEN
tool --max-tokens 100000
headers={"Authorization": f"Bearer {token}"}
headers={"Authorization": "Bearer " + token}
Passwort: erforderlich ist mindestens eine Zahl
def f(password=None, token=None): pass
password = input("Password: ")
password = getpass.getpass()
token: str
assert user.password != raw_password
Reset your password at https://h.test/r/abc123def
The password field is empty.
The password is at least 12 characters.
Tokens: 123456
total_token: 1234567
commit signature: verified
The secret is out.
Secret Santa: Ann
{"credentials": "include", "auth": "oauth2", "signature": "f(x)"}
Password reset for ann_smith_123 is complete.
The password reset email was sent to user123.
Password last changed: 12/04/2031
Password attempts: 12345
password = hash_password(raw)
password: z.string().min(8),
password: req.body.password,
password: hashedPassword,
user.password = hashed
api_key: str | None = None
secret_name: prod-db-2
"token_type": "Bearer", "expires_in": 3600
Token usage: 15234 tokens
token = tokens[0]
The token limit is 128000.
I cannot share the password: it is confidential.
Forgot your password? Call 5551234.
The secret: use more butter
Top secret 2031 plans
key: value
signature: (x: int) -> int
tests pass: 120/125
pin: 13
numpy pin: 1.26.4
OLDPWD=/home/ann
pwd¶/home/ann1
api_key = settings.API_KEY2
Error: password authentication failed for user "ann"
Use the "password" field and the "token" field.
Click "Forgot password" to reset it.
Your password is "required" by the form
""".strip().splitlines()


def shown(value):
    return re.sub(r"\[[A-Z_]+_\d+\]", "█", json.dumps(value, ensure_ascii=False))


@pytest.mark.parametrize("case", MASKED + UNTOUCHED)
def test_exactly_the_secret_is_masked(case):
    case = case.replace("¶", "\n")
    assert shown(Redactor().redact(re.sub("[⟦⟧]", "", case))) == shown(re.sub("⟦.*?⟧", "█", case))


@pytest.mark.parametrize("case", MASKED)
def test_also_in_json_that_is_nested_as_text(case):
    nested = json.dumps({"out": "log\n" + case.replace("¶", "\n"), "n": 1}, ensure_ascii=False)
    assert shown(Redactor().redact(re.sub("[⟦⟧]", "", nested))) == shown(re.sub("⟦.*?⟧", "█", nested))


@pytest.mark.parametrize("case", MASKED)
def test_masking_twice_changes_nothing(case):
    once = Redactor().redact(re.sub("[⟦⟧]", "", case).replace("¶", "\n"))
    assert Redactor().redact(once) == once


@pytest.mark.parametrize(
    "data",
    [
        {"password": '⟦two\nlines "and" quotes⟧', "user": "ann"},
        {"env": [{"value": "⟦walrus⟧", "name": "DB_PASSWORD"}, {"name": "MODE", "value": "fast"}]},
        {"password": {"value": "⟦walrus⟧", "type": "text"}},
        {"passwords": ["⟦walrus⟧", "⟦otter⟧"]},
        {"command": ["mysql", "-u", "root", "-p⟦walrus⟧"]},
        {"command": ["tool", "--token", "⟦zq8mlx4w⟧", "run"]},
        {"command": ["curl", "-u", "ann:⟦walrus⟧", "h.test"]},
        {"headers": [["X-Api-Key", "⟦zq8mlx4w⟧"], ["Accept", "text/html"]]},
        {"headers": {"Cookie": "theme=dark; sid=⟦zq8mlx4w⟧", "Authorization": "Token ⟦zq8mlx4x⟧"}},
        {"url": "db://a:⟦Zq8%21mLx4⟧@h", "said": "It is ⟦Zq8!mLx4⟧"},
        {"Contraseña": "⟦walrus⟧", "note": "a walrus swims"},
    ],
)
def test_plain_data(data):
    text = json.dumps(data, ensure_ascii=False)
    masked = Redactor().redact(json.loads(re.sub("[⟦⟧]", "", text)))
    assert shown(masked) == re.sub("⟦.*?⟧", "█", text)


@pytest.mark.parametrize(
    "piece", ["password=", 'password="', "curl -u ", "://a:", "\\", "<password>", "Cookie: a=b; ", "pwd={n}x9 ", "a"]
)
def test_a_long_run_of_signs_does_not_stall(piece):
    """It takes under a second. Reading on from each sign to the end would take many minutes."""
    start = time.process_time()
    masked = Redactor(personal=True).redact("password: Zq8mLx4 " + "".join(piece.format(n=n) for n in range(30_000)))
    assert "Zq8mLx4" not in masked
    assert time.process_time() - start < 30

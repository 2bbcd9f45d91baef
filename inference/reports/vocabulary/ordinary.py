"""Allowlisted words for stored reports, in addition to the reader's vocabulary.

Words that are mostly names, months, weekdays or places are deliberately excluded. Plurals and the suffixes
-ed, -ing and -ly need no entry.
"""

GRAMMAR = """
    able across additionally against ahead allow already although always am among another any anymore
    anywhere because become became began between both briefly by can cause certain come confirm consistent
    continue correlate correlation despite did difficult do does done due during each easily else
    elsewhere enough entire especially even ever every except explain few five follow for four further get
    give given go had having he her here him his hour how i immediate include indeed instead into itself
    keep know known late later leave less like likely limit made mainly make many may mean might more most
    mostly much my necessary neither next nine none nor nothing once one onto other our outside overall
    own part partial partially per possibility presumably presume probable probably provide question
    regard relate represent result seem see seven several she six so such suggestive sure suspect
    suspicious take ten than that their them then therefore they third those three throughout thus time
    together total twice two unable unlikely until upon use various very we were what when where which who
    whose why will within yet you eight c'd isn't hasn't wasn't doesn't don't can't ribs bases areas views
    hours heads lobes loops zones days rods male female top better larger smaller showing crossing
    secondary active overt vague unusual collection etiology anatomic attempt needle cm mm ml week month
    year old minute"""

IMAGING = """
    abnormal abnormality acquire acute adequate alignment amount angle angulation ap appearance arrow
    arrowhead artefact artifact assess axial background bedside benign blunt border bright change chronic
    clear clinical clinically coil compatible complete component concern configuration confluent contrast
    coronal course ct curve cxr decrease decubitus defect definite deformity degree demonstrate dense
    density deviate deviation diameter diffuse dimension direct direction discrete displace displacement
    distend distension distribution document edge effort elevate elevation erect evaluate exclude
    extension extensive external faint field film finding flexion fluoroscopy focal focus frontal gross
    habitus hazy identify ill image imaging improve improvement increase indistinct inflate intact interim
    irregular kink lateral length linear localize location loculate loop lordotic lucency lucent margin
    marked measurement medial migrate migration mild minimal minor mobile moderate mri multifocal multiple
    narrow negative nonspecific note oblique obscure obtain opaque orientation outline overinflate overlap
    overlie patchy patent pattern perform peripheral place plain portable positive posterior postoperative
    postsurgical preserve procedure process progress progression projection radiograph radiographic
    radiology ray recent redemonstrate reduce redundant remote report residual resolve review rotate
    rotation satisfactory scan scatter section segment semi severe shadow shift significant size small
    smooth space streaky structure subtle superimpose supine prone surgical surround symmetric technique
    thick thicken thickening thin tiny trace traverse ultrasound unremarkable upright view visualize
    volume wide width worse worsen x cardiopulmonary discuss communicate notify inform call page telephone
    phone aware sign dictate team nurse doctor physician resident registrar clinician provider icu unit dr
    mr mrs ms critical urgent"""

BODY = """
    abdomen abdominal air airspace alveolar anatomy aortic apex apical apices arch arterial artery atrial
    basal base basilar bibasal bibasilar blood body bone bony bowel breast bronchi bronchovascular cage
    cardiothoracic cava cavity chin colon coronary costophrenic diaphragmatic disc esophageal extremity
    fissure fluid fundus gas gastric head hila hilar humeral humerus interspace interstitial intrathoracic
    jejunum joint lingula lingular lobar lobe lumbar lymph mediastinal midlung mitral muscle parenchyma
    parenchymal perihilar pericardium pleura pleural quadrant recess retrocardiac scapula shoulder
    skeletal spinal spine sternal sternoclavicular sternum subcarinal subdiaphragmatic subsegmental sulcus
    thorax thyroid tricuspid vascular vascularity venous ventricular vessel wall zone abscess aneurysm
    ards arthritis aspiration asthma atherosclerosis atherosclerotic bleeding bronchiectasis bulla cabg
    cancer carcinoma cavitary chf congestive contusion copd cough covid cyst degenerative disease
    dislocation distress dyspnea dyspnoea embolism emphysematous empyema failure fever fibrosis glass
    granulomatous ground haemorrhage hemorrhage hernia hiatal hiatus hyperexpansion hyperinflation
    hypertension hypoxia infection infectious inflammation inflammatory injury kyphosis lobectomy lymphoma
    malignancy markings metastases metastatic neoplasm nodular obstruction obstructive osteopenia
    osteophyte overload pain perforation pneumonitis pneumoperitoneum repair resection respiratory scar
    scarring scoliosis sepsis shortness breath spondylosis sternotomy surgery tension therapy transplant
    trauma treatment tuberculosis ventilate ventilation hardware prosthesis prosthetic fixation implant
    cast track tracks tunnel pocket
    hub paramediastinal clavicle enter power foreshorten reservoir weighted stylet flush function advance"""

# What follows one of these may be a name, even if it is also a word.
TITLES = """
    dr drs doctor mr mrs ms miss prof professor nurse sister rn np md name named attending resident
    registrar signed"""
COMMUNICATION_WORDS = """
    discussed communicated called paged notified informed phoned telephoned relayed conveyed dictated per
    by spoke"""

# Allowlisted words that are also names. They are masked only if capitalised or used like a name.
AMBIGUOUS_NAMES = """
    long low good short north white ash pick peg deep fine high little may call page small bright glass
    wall head bone blood ray chin mask lead al don sign blunt clear field back body will come read close"""
EPONYMS = """
    carina port hickman swan swann ganz gans gantz quinton mahurkar tesio sheldon shaldon broviac groshong
    hohn ryle ryles levin blakemore shiley foley salem montgomery minnesota avalon kerley french
    blake jackson pratt penrose"""
